"""The console: pages rendered on the server from the same services as the API.

To add a page, put a module with a `Pages` object in `pages/`, and a template that extends
`base.html` in `templates/`:

    pages = Pages()

    @pages.get("/console/versions/{version}/notes", "viewer")
    async def show_notes(tx: Tx, version: str, query: Paging) -> Screen:
        return Screen("notes.html", notes=await notes.list_notes(tx, version, query))

    @pages.post("/console/versions/{version}/notes", "editor")
    async def add_note(tx: Tx, version: str, form: NoteForm) -> Response:
        await notes.add_note(tx, version, validated(NewNote, text=form.text))
        return see_other(f"/console/versions/{version}/notes")

`routing.py` says what a page can ask for, and `serving.py` sees to the session, access, CSRF, body
limits, double submits and Problems. A POST form holds `{{ ui.guard() }}`. A path with `{project}`
or `{version}` gets its navigation; so does a Screen that is given `project_key` or `version`.
`templates/ui.html` has the macros, `wording.py` the filters, `excerpts.py` the paging of long
lists, `static/console.css` the classes and `static/console.js` the `data-` attributes. No inline
script or style runs.
"""
