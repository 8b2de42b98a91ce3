"""Drives the console of the queue manager that browser.rs sets up."""

import shutil
import subprocess
import sys

from playwright.sync_api import expect, sync_playwright

FERRY, MARKUP = sys.argv[1:]
PATIENCE_MS = 60_000


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def sees_what_is_stuck(page):
    expect(page.locator(".finding")).to_have_count(3)
    blocked = page.locator(".finding", has_text="3 messages waiting to be sent from A")
    expect(blocked).to_contain_text("START CHANNEL")
    expect(page.locator(".partner.bad")).to_contain_text("3 waiting")
    go(page, "Find a message")
    page.get_by_label("QUEUE or").fill("REPLIES@A")
    page.get_by_role("button", name="Trace").click()
    expect(page.get_by_role("row", name="B.A")).to_contain_text("Stops here")
    go(page, "Overview")
    blocked.get_by_role("button", name="Start").click()
    expect(page.locator(".partner.good")).to_contain_text("No backlog")
    go(page, "Channels")
    sender = page.get_by_role("row", name="B.A SDR")
    sender.get_by_role("button", name="Stop").click()
    expect(sender).to_contain_text("Stopped")


def browses_text_as_text(page):
    go(page, "Queues")
    page.get_by_role("link", name="ORDERS").click()
    expect(page.locator(".message")).to_have_count(50)
    page.locator(".message summary").first.click()
    expect(page.locator(".body").first).to_have_text(MARKUP)
    expect(page.locator(".message .facts").first).to_contain_text(MARKUP)
    expect(page.locator("main img, main script")).to_have_count(0)
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".preview")).to_have_text([f"order {n}" for n in range(50, 60)])
    expect(page.locator(".plot .line")).to_have_count(4)
    go(page, "Find a message")
    page.get_by_label("Message id").fill("c0ffee")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_role("heading", name="On ORDERS")).to_be_visible()


def replays_once_the_cause_is_gone(page):
    go(page, "Dead letters")
    expect(page.locator(".message")).to_contain_text("2085 UNKNOWN_OBJECT_NAME")
    page.get_by_role("button", name="Replay all").click()
    expect(page.locator(".toast")).to_contain_text("1 message stayed")
    go(page, "MQSC")
    page.get_by_label("MQSC commands").fill(
        "DEFINE QLOCAL(RETURNS) DESCR('<b>hats</b>')\nDISPLAY QLOCAL(RETURNS) DESCR\n"
        "ALTER QLOCAL(ORDERS) MAXDEPTH(500)\nALTER QLOCAL(ORDERS) MAXDEPHT(1)"
    )
    page.get_by_role("button", name="Run").click()
    expect(page.locator(".terminal")).to_contain_text("DESCR(<b>hats</b>)")
    expect(page.locator(".terminal .failure")).to_contain_text("did you mean MAXDEPTH")
    go(page, "Dead letters")
    page.locator(".message summary").click()
    page.get_by_role("button", name="Replay", exact=True).click()
    expect(page.locator(".toast")).to_contain_text("Replayed 1 message")
    go(page, "Overview")
    expect(page.locator(".finding.bad")).to_have_count(0)


def signs_in_with_fewer_rights(page):
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("User").fill("viewer")
    page.get_by_label("Password").fill("wrong")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("the user or the password is wrong")
    page.get_by_label("Password").fill("secret")
    page.get_by_role("button", name="Sign in").click()
    go(page, "Queues")
    expect(page.locator("td a")).to_have_text(["ORDERS"])


def main():
    link = subprocess.check_output([FERRY, "console", "B"], text=True).strip()
    faults, requests = [], []
    with sync_playwright() as playwright:
        only_loopback = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=only_loopback).new_page()
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "status of 403" in line.text or faults.append(line.text))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(link)
        sees_what_is_stuck(page)
        assert "key" not in page.url
        browses_text_as_text(page)
        replays_once_the_cause_is_gone(page)
        signs_in_with_fewer_rights(page)
    assert not faults, faults
    assert all(url.startswith(link.split("#")[0]) for url in requests), requests


main()
