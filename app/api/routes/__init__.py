"""The routes, a module for each noun. `app.api.router` includes them."""
