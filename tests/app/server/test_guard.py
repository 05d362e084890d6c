import pytest


def test_everything_wants_the_token(client):
    assert client.request().status == 200
    wrong = client.guard.token[:-1] + "!"
    for path in "/", "/assets/review.js", f"/{wrong}/", f"/{client.guard.token}x/", "/%C3%A9/":
        assert client.request(path).status == 403
    assert client.request("/next", "{}").status == 403
    assert client.request(f"/{client.guard.token}").headers["location"] == f"/{client.guard.token}/"


def test_the_ticket_that_starts_a_browser_works_once(client):
    ticket = client.guard.ticket()
    assert client.request(ticket).headers["location"] == f"/{client.guard.token}/"
    assert client.request(ticket).status == 403


def test_only_its_own_names_and_its_own_page_are_served(client):
    for host in "localhost:9", "127.0.0.1", "[::1]:9":
        assert client.request(Host=host, Origin=f"http://{host}").status == 200
    for host in "site.example", "localhost.example:9", "":
        assert client.request(Host=host).status == 403
    for origin in "http://site.example", "null", "http://127.0.0.1:9":
        assert client.request("status", '{"seat": "a"}', Origin=origin).status == 403


def test_no_file_but_its_own_assets_is_served(client):
    script = client.request("assets/review.js")
    assert script.headers["content-type"].startswith("text/javascript")
    assert "default-src 'none'" in script.headers["content-security-policy"]
    for path in "answers.sqlite", "report.html", "assets/../guard.py", "picture/0", "picture/300":
        assert client.request(path).status == 404


@pytest.mark.parametrize("body", ["", "[]", '{"seat": 1, "reviewer": "a"}', "x" * 20_000], ids=len)
def test_a_malformed_call_is_refused(client, body):
    assert client.request("next", body).status == (413 if len(body) > 10_000 else 400)
