"""The console: pages rendered on the server from the same services as the API.

A path with `{project}` or `{version}` gets its navigation, and so does a Screen that is given
`project_key` or `version`. `templates/ui.html` has the macros, `wording.py` the filters,
`excerpts.py` the paging of long lists, `static/console.css` the classes and `static/console.js`
the `data-` attributes. No inline script or style runs.
"""
