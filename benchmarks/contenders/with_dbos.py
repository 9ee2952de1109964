"""DBOS on SQLite. It commits every step, so it takes part only where the others do that too."""

from dbos import DBOS


@DBOS.step()
def add(x):
    return x + 1


@DBOS.workflow()
def count_to(size):
    x = 0
    while x < size:
        x = add(x)
    return x


def durable_loop(size):
    database = "sqlite:///dbos.sqlite"
    DBOS(
        config={"name": "bench", "system_database_url": database, "enable_otlp": False, "log_level": "ERROR"}
    )
    DBOS.launch()
    return {"workflow": lambda: count_to(size)}
