"""The service's access tokens. Only their hashes are stored."""

import hashlib
import secrets

from multiarm.checks import show, unknown
from multiarm.live.database import Database
from multiarm.live.errors import Conflict, NotFound
from multiarm.live.inputs import checked_name

ROLES = ("admin", "client")  # a client may only decide and reward


def hashed(token: bytes) -> str:
    """A made token has 256 random bits, so a plain hash keeps it safe."""
    return hashlib.sha256(token).hexdigest()


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, role: str = "client") -> str:
        """A new token. This is the only time that it can be seen."""
        if role not in ROLES:
            raise unknown("role", role, ROLES)
        token = f"ma_{secrets.token_urlsafe(32)}"
        with self._database.transaction():
            if not self._database.rows(
                "INSERT INTO tokens (name, role, hash) VALUES (?, ?, ?) "
                "ON CONFLICT (name) DO NOTHING RETURNING name",
                checked_name("token", name),
                role,
                hashed(token.encode()),
            ):
                raise Conflict(f"A token named {show(name)} exists. Revoke it, or use a new name.")
        return token

    def revoke(self, name: str) -> None:
        known = self.roles()
        if name not in known:
            raise NotFound(str(unknown("token", name, known)))
        with self._database.transaction():
            self._database.run("DELETE FROM tokens WHERE name = ?", name)

    def roles(self, by: str = "name") -> dict[str, str]:
        """Each token's role, by its name or by its hash."""
        rows = self._database.read("SELECT name, hash, role FROM tokens ORDER BY name")
        return {row[by == "hash"]: row[2] for row in rows}
