"""Setting the IP allowlist."""

from app.domain.access.allowlist import Allowlist
from app.domain.errors import Conflict
from app.services.runtime import Tx
from app.storage.access import allowlist


async def set_allowlist(tx: Tx, new: Allowlist) -> Allowlist:
    await allowlist.replace(tx, new, tx.actor.name)
    if not await allowlist.admits(tx, tx.actor.address):
        detail = (
            f"This list would lock you out: your address is {tx.actor.address or 'unknown'}. "
            "Add it. If that is a proxy's address, set TRIALBOOK_TRUSTED_PROXIES first."
        )
        raise Conflict("would_lock_out", detail)
    await tx.audit(None, "allowlist.set", "allowlist", networks=[n.network for n in new.networks])
    return await allowlist.get(tx)
