"""The routes, a module for each noun. Every `Routes` in these modules is served."""
