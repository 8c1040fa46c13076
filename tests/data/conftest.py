import pytest


@pytest.fixture
def save(tmp_path):
    def save(content, name="t.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def save_columns(save):
    def save_columns(name="t.csv", header=True, **columns):
        rows = [columns] * header + list(zip(*columns.values(), strict=True))
        return save("".join(",".join(map(str, row)) + "\n" for row in rows), name)

    return save_columns
