"""The Results matrix, across its pages."""

from app.client.http import Client, Document
from app.client.names import version_path

_PAGE = 1000


def read_matrix(client: Client, version: Document, rows: int, query: Document) -> Document:
    path = f"{version_path(version)}/matrix"
    matrix: Document = client.get(path, **query | {"limit": min(rows, _PAGE)})
    # Pinned, or a Run that arrived between two pages would shift the columns.
    query = query | {"runs": [c["trial_id"] or c["run_id"] for c in matrix["columns"]]}
    while matrix["next_cursor"] and (wanted := rows - len(matrix["items"])):
        place = {"limit": min(wanted, _PAGE), "cursor": matrix["next_cursor"]}
        page = client.get(path, **query | place)
        matrix["items"] += page["items"]
        matrix["next_cursor"] = page["next_cursor"]
    return matrix
