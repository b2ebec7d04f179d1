from shoal.local.node_config import NodeConfig


def test_a_node_inherits_no_credential_of_the_servers(monkeypatch):
    for name in ("SHOAL_ADMIN_PASSWORD", "SHOAL_SECRET_KEY", "SHOAL_TOKEN", "DATABASE_URL"):
        monkeypatch.setenv(name, "not for nodes")
    _, environment = NodeConfig("url", "token", "name", "rack", 1, 1, "host", "folder").command()
    assert "not for nodes" not in environment.values()
