import io
import json
import signal
import sys
from dataclasses import replace
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from PIL import Image

from inkdigit.core.errors import InkdigitError
from inkdigit.reading.results import Box
from inkdigit.reading.writers import write_results
from inkdigit.review.guards import add_ticket
from inkdigit.review.job import Job
from inkdigit.review.server import MAX_UPLOAD_BYTES, Server, create_app
from inkdigit.review.workspace import Workspace
from review import pile


def open_client(results):
    """Return a client, and the address of its rows."""
    client = create_app(Workspace(Job(results)), "key").test_client()
    return client, f"/key/job/{client.get('/key/job').json['opening']}/rows"


def ask(url, method, path, body=None, headers=()):
    address = urlsplit(url)
    connection = HTTPConnection(address.netloc, timeout=60)
    connection.request(method, address.path + path, body, {"Content-Type": "application/json", **dict(headers)})
    with connection.getresponse() as response:
        return response.status, response.read()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.com"},
        {"Host": "localhost.example.com"},
        {"Origin": "http://example.com"},
        {"Origin": "http://localhost:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_hosts_and_origins_can_neither_read_nor_write(results, headers):
    client, rows = open_client(results)
    assert client.get(f"{rows}/1/crop", headers=headers).status_code == 403
    assert client.put(f"{rows}/1", json={"text": "1"}, headers=headers).status_code == 403
    assert Job(results).correction(1) is None


def test_a_tunnel_to_another_port_works(results):
    client, rows = open_client(results)
    headers = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.put(f"{rows}/1", json={"text": "17"}, headers=headers).status_code == 200


@pytest.mark.parametrize("path", ["/", "/job", "/guess/job", "/key/scans/a.png", "/key/static/../server.py"])
def test_nothing_is_served_without_the_key_or_by_file_name(results, path):
    response = open_client(results)[0].get(path)
    assert response.status_code == 404
    assert "/key" not in response.text


def test_a_file_that_results_name_is_only_ever_served_as_a_picture(results):
    (results.parent / "notes.txt").write_text("private words")
    write_results([replace(pile.results()[0], file=name) for name in ("notes.txt", "scans", "gone.png")], results)
    client, rows = open_client(results)
    for position in range(3):
        response = client.get(f"{rows}/{position}/page")
        assert response.status_code == 422
        assert "private" not in response.text


def test_a_dim_photo_is_shown_bright(results):
    pile.cover({"student": "12"}).point(lambda grey: grey * 0.4).save(results.parent / "scans/a.png")
    client, rows = open_client(results)
    darkest, lightest = Image.open(io.BytesIO(client.get(f"{rows}/0/crop").data)).getextrema()
    assert darkest < 30 and lightest > 240


def test_crops_are_upright_and_a_box_off_the_page_says_so(results):
    row = pile.results()[0]
    write_results(
        [row, replace(row, box=Box(100, 100, 80, 380), turn_deg=270), replace(row, box=Box(900, 0, 9, 9))], results
    )
    client, rows = open_client(results)
    assert {Image.open(io.BytesIO(client.get(f"{rows}/{position}/crop").data)).size for position in (0, 1)} == {
        (476, 104)
    }
    assert "outside the picture" in client.get(f"{rows}/2/crop").json["error"]
    assert client.get(f"{rows}/3/crop").status_code == 404


@pytest.mark.parametrize("body", ["{", "[]", '{"text": 17}', '{"text": "1\\u0000"}'])
def test_a_malformed_correction_gets_one_line(results, body):
    client, rows = open_client(results)
    response = client.put(f"{rows}/1", data=body, content_type="application/json")
    assert response.status_code in (400, 422)
    assert "\n" not in response.json["error"]


def test_a_value_for_results_that_were_since_written_again_finds_its_own_row(results):
    client, rows = open_client(results)
    write_results(pile.results()[1:], results)
    client.get("/key/job")
    assert client.put(f"{rows}/3", json={"text": "1"}).json["is_outdated"]
    assert [row.text for row in Job(results).rows()[1:4]] == ["8", "1", "9"]


def test_a_value_that_another_tab_has_changed_unseen_is_not_replaced(results):
    client, rows = open_client(results)
    client.put(f"{rows}/1", json={"text": "17", "was": None})
    assert "17 in another tab" in client.put(f"{rows}/1", json={"text": "11", "was": None}).json["error"]
    assert client.put(f"{rows}/1", json={"text": "11", "was": "17"}).status_code == 200


@pytest.mark.parametrize(
    ("action", "body"),
    [
        ("add", {"x": 1e99, "y": 0, "width": 9, "height": 9, "upright_deg": 0}),
        ("add", {"x": 5000, "y": 0, "width": 9, "height": 9, "upright_deg": 0}),
        ("split", {"share": 2}),
        ("join", {"other": 0}),
        ("join", {"other": 99}),
        ("move", {"table": 1, "row": 10**9, "column": 1}),
        ("fill", {"table": 1, "row": 1, "column": 3, "text": "1"}),
        ("name", {"table": 1, "column": "1", "text": "a"}),
    ],
)
def test_a_mending_that_cannot_be_made_gets_one_line_and_stores_nothing(logbook, action, body):
    client, rows = open_client(logbook)
    assert client.post(f"{rows}/0/{action}", json=body).status_code in (400, 422)
    assert not Job(logbook).store.path.exists()


def test_tuning_runs_the_command_on_the_corrections_and_says_why_it_failed(results):
    (job := Job(results)).correct(1, "17")
    client = create_app(workspace := Workspace(job), "key").test_client()
    assert client.post("/key/tuning").json["tuning"]["crops"] == 1
    workspace.tuning.wait()
    assert "tuning needs" in client.get("/key/status").json["tuning"]["error"]


def test_an_export_holds_what_a_second_review_has_stored(results):
    client, rows = open_client(results)
    client.put(f"{rows}/1", json={"text": "17"})
    Job(results).correct(5, "70")
    assert [row["text"] for row in json.loads(client.get("/key/job/table.json").data)][1::4] == ["17", "70"]
    assert [client.post("/key/job/labelled").json["folder"][-10:] for _ in "12"] == ["s-labelled", "labelled-2"]


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"not a picture", "damaged")])
def test_a_bad_upload_names_its_cause(content, cause):
    response = (
        create_app(Workspace(None), "key")
        .test_client()
        .post("/key/read", data={"picture": (io.BytesIO(content), "a.png")})
    )
    assert (response.status_code, cause in response.json["error"]) == (422, True)


def test_acknowledged_corrections_survive_a_kill(results, start_command):
    process, url = start_command(results)
    assert url.startswith("http://127.0.0.1:")
    opening = json.loads(ask(url, "GET", "job")[1])["opening"]
    for position in range(7):
        assert ask(url, "PUT", f"job/{opening}/rows/{position}", json.dumps({"text": f"0{position}"}))[0] == 200
    process.kill()
    process.wait()
    assert [row.text for row in Job(results).rows()] == [f"0{position}" for position in range(7)]


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
def test_a_running_server_refuses_a_huge_upload_unread_keeps_its_port_and_stops_quietly(start_command):
    process, url = start_command()
    status, message = ask(url, "POST", "read", headers={"Content-Length": str(MAX_UPLOAD_BYTES + 1)})
    assert (status, str(MAX_UPLOAD_BYTES) in message.decode()) == (413, True)
    with pytest.raises(InkdigitError, match="is taken"):
        Server(Workspace(None), port=urlsplit(url).port)
    assert ask(url, "GET", "")[0] == 200
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[1]


def test_the_address_on_the_browsers_command_line_works_once():
    app = create_app(Workspace(None), "key")
    ticket = add_ticket(app, "/key/")
    assert "key" not in ticket.split("/")
    assert [app.test_client().get(ticket).location for _ in range(2)] == ["/key/", None]
