from tests.browser.conftest import create_owner
from tests.tutorial import follow


def test_a_newcomer_follows_the_tutorial_and_no_request_leaves_the_server(browser, install, tmp_path):
    urls = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("request", lambda request: urls.append(request.url))
        create_owner(page, install.serve())
        follow(page, install, tmp_path)
    assert [url for url in urls if not url.startswith(install.url)] == []
