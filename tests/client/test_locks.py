def test_a_release_that_is_sent_again_after_the_lock_passed_on_is_no_loss(sc, monkeypatch):
    first, second, client = sc.lock("again").acquire(), sc.lock("again"), sc._session.client
    call = client.call

    def lose_the_first_answer(path, *arguments):
        if path == "/locks/release":
            monkeypatch.undo()
            call(path, *arguments)
            second.acquire()
        return call(path, *arguments)

    monkeypatch.setattr(client, "call", lose_the_first_answer)
    first.release()
    assert second.token > first.token
    second.release()
