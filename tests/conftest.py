import pytest
from hypothesis import settings

from support import public

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    return public.path()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_sessionfinish(session):
    """Outermost, so that the notice comes after pytest's own totals."""
    yield
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    if public.FOLDER is None and terminal and not hasattr(session.config, "workerinput"):
        skipped = sum(public.ABSENT in report.longreprtext for report in terminal.stats.get("skipped", []))
        notice = f"Ran without the public data, for want of which {skipped} skipped"
        terminal.write_line(f"{notice}. Set MIDGE_DATA: see docs/testing.md.", yellow=True, bold=True)
