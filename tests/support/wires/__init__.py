"""The providers' HTTP formats. Each module has `read` for a request, and `whole` and `stream` for a reply."""

from urllib.parse import urlsplit

from support.wires import anthropic, chat, gemini, responses

_ENDINGS = {
    "/chat/completions": chat,
    "/responses": responses,
    "/messages": anthropic,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
}


def wire_for(url):
    return next((wire for ending, wire in _ENDINGS.items() if urlsplit(url).path.endswith(ending)), None)
