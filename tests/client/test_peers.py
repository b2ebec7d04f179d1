from shoal.client.peers import is_loopback


def test_loopback_is_told_by_address_and_not_by_how_a_name_begins():
    hosts = ["localhost", "127.0.0.2", "[::1]", "127.nodes.example", "10.0.0.1", ""]
    assert [host for host in hosts if is_loopback(f"http://{host}:80")] == hosts[:3]
