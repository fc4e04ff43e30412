"""Trying Redis as the API and the workers use it, and saying what is wrong.

The library's own messages are never passed on, since they may quote part of the URL's password.
"""

import uuid
from contextlib import suppress

from arq import ArqRedis
from arq.constants import job_key_prefix
from redis import exceptions as errors

from app.adapters.queue import redis_at

_URL = "TRIALBOOK_REDIS_URL"
_ACL = "Give its user the ACL in docs/jobs.md."
_NOT_REFUSALS = ("MISCONF", "MOVED", "NOREPLICAS")
_MALFORMED = f"{_URL} is malformed. In a password, percent-encode @ / ? and #."


async def queue_fault(url: str) -> str | None:
    """Say what keeps Redis from serving as the queue, if anything does."""
    try:
        redis = redis_at(url)
    except ValueError:
        return _MALFORMED
    try:
        if refused := await _refused_commands(redis):
            return f"Redis does not allow {', '.join(refused)} on Trialbook's keys. {_ACL}"
    except TypeError:
        return f"{_URL} has a parameter that is not known. Take it out."
    except (errors.RedisError, OSError) as error:
        return explain(error)
    finally:
        with suppress(errors.RedisError, OSError):
            await redis.connection_pool.disconnect()
    return None


async def _refused_commands(redis: ArqRedis) -> list[str]:
    """Run each command that arq needs, on two keys of their own that are then deleted."""
    queue = f"trialbook:doctor:{uuid.uuid4().hex}"
    job = job_key_prefix + queue
    lines = (
        *("INFO server", "DBSIZE", f"WATCH {job}", "UNWATCH", f"PSETEX {job} 60000 0"),
        *(f"GET {job}", f"EXISTS {job}", f"INCRBY {job} 1", f"EXPIRE {job} 60"),
        *(f"ZADD {queue} 0 a", f"ZINCRBY {queue} 1 a", f"PEXPIRE {queue} 60000"),
        *(f"ZCARD {queue}", f"ZSCORE {queue} a", f"ZRANGE {queue} 0 0"),
        *(f"ZRANGEBYSCORE {queue} 0 1", f"ZREM {queue} a", f"DEL {job}", "MULTI", "EXEC"),
    )
    refused: list[str] = []
    for line in lines:
        name, *arguments = line.split()
        try:
            await redis.execute_command(name, *arguments)  # type: ignore[no-untyped-call]
        except (errors.ReadOnlyError, errors.OutOfMemoryError):
            raise
        except errors.ResponseError as error:
            refused.append(name)
            # If every command fails, the fault is in connecting, which sends AUTH and SELECT.
            if len(refused) == len(lines) or str(error).startswith(_NOT_REFUSALS):
                raise
    return refused


def explain(error: Exception) -> str:
    words = str(error).lower()
    match error:
        case errors.AuthenticationError():
            return f"Redis refused the user or the password. Correct them in {_URL}."
        case errors.NoPermissionError():
            return f"Redis does not allow the commands that Trialbook needs. {_ACL}"
        case errors.ReadOnlyError():
            return f"Redis is a read-only replica. Name the primary in {_URL}."
        case errors.OutOfMemoryError():
            return "Redis is out of memory, and takes no writes. Raise its `maxmemory`."
        case errors.TimeoutError():
            return f"Redis does not answer. Check the host and port in {_URL}, and any firewall."
        case errors.ResponseError() if words.startswith("moved"):
            return f"This is a Redis Cluster, which is not supported. Name one server in {_URL}."
        case errors.ResponseError():
            return (
                f"Redis answers with an error. Check the password and the database's number in "
                f"{_URL}, and that Redis takes writes."
            )
        case _ if "certificate" in words:
            return (
                "The TLS certificate of Redis is not trusted, has expired or is for another host. "
                f"For a private authority, add ?ssl_ca_certs=FILE to {_URL}."
            )
    return (
        f"Redis cannot be reached. Check that it is running, the host and port in {_URL}, and "
        "whether it needs rediss://."
    )
