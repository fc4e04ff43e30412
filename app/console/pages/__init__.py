"""The pages, a module for each area. `app.console.router` includes them."""
