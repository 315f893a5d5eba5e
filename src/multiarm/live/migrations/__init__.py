"""The schema's history. A new version adds a file in versions/ and raises database.VERSION."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sqlalchemy
from alembic import command
from alembic.config import Config

_running = threading.Lock()  # Alembic keeps its context in globals


def upgrade(dialect: str, connect: Callable[[], Any], lock: list[str], version: int) -> None:
    """Migrate in one transaction. The statements of `lock` open it and keep other processes out."""
    engine = sqlalchemy.create_engine(
        f"{dialect}://", creator=connect, poolclass=sqlalchemy.NullPool
    )
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        with _running, engine.begin() as connection:
            for statement in lock:
                connection.exec_driver_sql(statement)
            config.attributes["connection"] = connection
            command.upgrade(config, str(version))
    except sqlalchemy.exc.DBAPIError as error:
        raise error.orig or error from None
