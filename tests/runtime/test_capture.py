from shoal.runtime.capture import capture

LIMIT = 7


def test_a_global_that_only_a_class_body_reads_travels_with_the_function():
    def make():
        class Settings:
            limit = LIMIT

        return Settings.limit

    assert capture(make).load()() == 7
