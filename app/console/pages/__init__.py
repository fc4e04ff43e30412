"""The pages, a module for each area. Every `Pages` object here is served."""
