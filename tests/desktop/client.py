"""LibreTranslate's own Python client against the server: client.py SIDETALK"""

import sys
from urllib.error import HTTPError

from libretranslatepy import LibreTranslateAPI
from server_process import start_server

with start_server(sys.argv[1:], "--api-key", "secret") as server:
    client = LibreTranslateAPI(server.url, api_key="secret")
    assert client.translate("The dog is here.", "en", "de") == "Der Hund ist hier."
    assert client.translate("Die Tür ist offen.", "auto", "en") == "The door is open."
    assert client.detect("Wo ist der Bahnhof?")[0]["language"] == "de"
    assert [language["name"] for language in client.languages()] == ["German", "English"]
    try:
        LibreTranslateAPI(server.url).translate("The dog is here.", "en", "de")
        sys.exit("a client without the key was served")
    except HTTPError as error:
        assert error.code == 403
print("libretranslatepy translates, detects and lists languages")
