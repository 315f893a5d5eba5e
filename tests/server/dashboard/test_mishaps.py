"""Slips of the hand, long lists, small screens, and a service that stops."""

import os
import re
import signal

import pytest
from playwright.sync_api import expect

from benchmarks.faults import TOKEN, Server
from tests.server.dashboard.user import MARKUP, visit
from tests.stores import free_port, served


def test_every_one_of_200_arms_can_be_reached(user, store, clock):
    names = [f"arm {n}" for n in range(200)]
    test = store.create("t", names, "uniform", seed=0)
    visit(test, clock, 1500, {"arm 150": 1})
    user.open("experiment=t&tab=arms")
    for start in range(0, 200, 20):
        expect(user.arms).to_have_text(names[start : start + 20])
        user.button("Next").dispatch_event("click")
    user.field("Sort by").select_option("Best first")
    expect(user.arms.first).to_have_text("arm 150")
    user.field("Search arms").fill("ARM 19")
    expect(user.arms).to_have_count(11)
    user.field("New arm").fill("newest")
    user.press("Add arm")
    expect(user.button("Pause newest")).to_be_visible()


def test_a_button_stays_under_the_pointer_while_traffic_flows(user, store, clock):
    test = store.create("t", [*"abcd"], "uniform", control="a", seed=0)
    visit(test, clock, 40, {"a": 1})
    user.open("experiment=t&tab=arms")
    user.field("Sort by").select_option("Best first")
    aimed = user.button("Pause c")
    for width in 1200, 360:
        user.page.set_viewport_size({"width": width, "height": 900})
        aimed.focus()
        before = aimed.bounding_box()
        made = visit(test, clock, 1000, {"c": 0.9, "d": 0.5})
        test.reward_many([it.id for it in made[:9]], [1] * 9)
        user.sees(f"{test.report().arms['c'].count} results")
        assert aimed.bounding_box() == before
        expect(aimed).to_be_focused()
    user.page.mouse.dblclick(before["x"] + 9, before["y"] + 9, delay=150)
    expect(user.button("Resume c")).to_be_focused()
    assert [it["arm_status"] for it in test.changes()] == [{"c": "paused"}]


def test_pausing_asks_for_an_arm_and_a_conclusion_is_not_undone_unasked(user, store, clock):
    rates, offered = {"poor": 0.036, "usual": 0.1, "good": 0.22}, user.dialog.locator("bdi")
    for name, control, order in ("u", "usual", "usual good poor"), ("t", None, "good usual poor"):
        test = store.create(name, list(rates), "uniform", control=control, seed=0)
        visit(test, clock, 1500, rates)
        user.open(f"experiment={name}")
        user.press("Pause experiment")
        expect(offered).to_have_text(order.split())
        user.confirm("Pause")
        assert test.to_dict()["held"] == order.split()[0]

    user.button("Resume experiment").wait_for()
    user.page.evaluate(
        "Object.defineProperty(document, 'hidden', {value: true, configurable: true})"
    )
    test.conclude("usual")  # by a colleague, before this page has seen it
    user.press("Resume experiment")
    expect(user.alert).to_contain_text("now concluded")
    user.page.evaluate("delete document.hidden")
    user.sees("Concluded")
    user.press("Reopen experiment")
    user.confirm("Cancel")
    assert test.to_dict()["status"] == "concluded"
    user.press("Reopen experiment")
    user.confirm("Reopen")
    assert test.to_dict()["status"] == "running"


def test_a_change_while_the_service_is_down_is_not_done(user, store):
    test, port = store.create("t", ["a", "b"], "uniform", control="a"), free_port()
    with served(store, port=port) as user.url:
        user.open("experiment=t&tab=arms")
        user.press("Pause experiment")
    user.confirm("Pause")
    expect(user.alert).to_contain_text("Not done: pause the experiment.")
    user.press("Pause a")
    expect(user.page.locator("[role=alert]:visible")).to_contain_text(["Not done: pause “a”."])
    expect(user.page.locator("[role=alert]:visible")).to_have_count(1)
    with served(store, port=port):
        expect(user.alert).to_be_empty()
    assert test.changes() == []


@pytest.mark.parametrize("service", ["sqlite"], indirect=True)  # no request reaches the engine
def test_a_stalled_service_is_noticed_within_seconds(user, store, service):
    test = store.create("t", ["a", "b"], "uniform")
    with Server(service.address) as server:
        user.url = server.url
        user.open("experiment=t&tab=arms")
        user.button("Pause a").wait_for()
        os.kill(server.process.pid, signal.SIGSTOP)
        expect(user.alert).to_contain_text("What you see is from", timeout=8000)
        user.press("Pause a")
        expect(user.alert).to_contain_text("Not done", timeout=8000)
        user.follow("All experiments")
        expect(user.alert).to_have_text("The service is not answering.", timeout=8000)
        os.kill(server.process.pid, signal.SIGCONT)
        expect(user.alert).to_be_empty()
        user.sees("Waiting for the first decision")
    assert test.changes() == []


def test_the_form_gives_plain_advice_and_creates_once(user, store):
    advice = user.page.locator(".advice:visible")
    user.open("new")
    user.field("Policy").select_option("uniform")
    user.field("Name").fill("My first test")
    user.press("Create", "Use “my-first-test”")
    for label, text, said in [
        ("Arms", "red", "at least two arms"),
        ("Arms", "red; red", "“red” is listed twice"),
        ("Arms", "red, green, blue,", None),
        ("Wait for a reward", "1,000", "no commas"),
        ("Wait for a reward", "1000000", "366 days"),
        ("Wait for a reward", "10", None),
    ]:
        user.field(label).fill(text)
        if said:
            user.press("Create")
            expect(advice).to_contain_text(said)
            expect(user.field(label)).to_be_focused()
    user.button("Create").dblclick()
    expect(user.status).to_have_text("Created my-first-test.")

    user.follow("Arms")
    user.field("New arm").fill("pink")
    user.button("Add arm").dblclick()
    expect(user.arms).to_have_count(4)
    user.field("New arm").fill("grey")
    user.page.keyboard.press("Enter"), user.page.keyboard.press("Enter")
    expect(user.arms).to_have_count(5)
    expect(user.page.locator(".advice:visible, #alert:visible")).to_have_count(0)
    user.field("New arm").fill("black, white")
    user.press("Add arm")
    user.confirm("Add")
    assert store["my-first-test"].arms == ["red", "green", "blue", "pink", "grey", "black", "white"]


def test_a_mangled_token_is_not_valid_and_is_not_kept(user, store):
    advice = user.page.locator(".advice:visible")
    mangled = f"“{TOKEN}”", f"{TOKEN[:3]}\u200b{TOKEN[3:]}", "wrong"
    for token, said in (
        dict.fromkeys(mangled, "Not a valid token") | {store.tokens.create("site"): "client token"}
    ).items():
        user.page.goto(user.url + "/")
        user.field("Administrator's token").fill(token)
        user.press("Sign in")
        expect(advice).to_contain_text(said)
    user.page.goto(f"{user.url}/#token=%E2%80%9C%00")
    expect(advice).to_contain_text("Not a valid token")
    user.page.reload()
    expect(user.button("Sign in")).to_be_visible()


def test_sixty_experiments_on_a_phone_by_keyboard(user, store):
    for number in range(60):
        store.create(f"test-{number}", 200 if number == 42 else 2, "uniform")
    user.page.set_viewport_size({"width": 360, "height": 700})
    user.open()
    user.sees("1 to 20 of 60 experiments")
    expect(user.page.get_by_role("link", name="New experiment")).to_be_in_viewport()
    assert user.page.evaluate("document.documentElement.scrollHeight") < 3000
    keys, presses = user.page.keyboard, user.tab_to("Search experiments")
    keys.type("42")
    for key in "Tab", "Tab", "Tab", "Enter":
        keys.press(key)
    expect(user.button("Pause experiment")).to_be_in_viewport()
    assert presses + user.tab_to("Pause experiment") <= 3
    for key in "Enter", "Tab", "Space", "ArrowDown", "Enter":
        keys.press(key)
    expect(user.button("Resume experiment")).to_be_focused()
    assert store["test-42"].to_dict()["held"] == 1


def test_awkward_names_get_buttons_marks_and_room(user, store, clock):
    names = [
        "null",
        "__proto__",
        "constructor",
        "undefined",
        "0",
        MARKUP,
        "w" * 200,
        "\u202eevil",
        "idle",
    ]
    test = store.create("w" * 100, names, "uniform", control="0", seed=0)
    visit(test, clock, 600, dict.fromkeys(names, 0.3))
    test.pause_arm("idle")
    visit(test, clock, 600, dict.fromkeys(names, 0.3))
    user.page.set_viewport_size({"width": 320, "height": 700})
    user.open(f"experiment={test.name}")
    legend = user.card("Share of traffic").locator(".legend li")
    expect(legend.locator("bdi")).to_have_text(names)
    expect(legend.last).to_contain_text("under 1%")
    marks = legend.locator("path").evaluate_all(
        "all => all.map(it => [it.getAttribute('stroke'), it.getAttribute('d') + it.classList])"
    )
    assert [len({*each}) for each in zip(*marks, strict=True)] == [9, 9]
    for tab in "Results", "Connect", "Settings", "Arms":
        user.follow(tab)
        expect(user.page.locator("[aria-current]")).to_have_text(tab)
        assert not user.overflows(), tab
    for name in names[:4]:
        user.press(f"Pause {name}")
        expect(user.row(name)).to_contain_text("paused")
    user.press("Retire null")
    user.confirm("Retire")
    expect(user.row("null")).to_contain_text("retired")
    user.follow("All experiments")
    user.sees("1,200 decisions")
    assert (user.overflows(), user.page.locator("img").count()) == (False, 0)


def test_nothing_carries_over_to_another_experiment(user, store):
    store.create("one", 2, "uniform"), store.create("two", 3, "uniform")
    user.open("experiment=one&tab=arms")
    expect(user.page).to_have_title(re.compile("^one"))
    user.field("New arm").fill("draft"), user.field("Search arms").fill("1")
    user.press("Pause experiment")
    user.page.evaluate("location.hash = 'experiment=two&tab=arms'")
    expect(user.page).to_have_title(re.compile("^two"))
    expect(user.arms).to_have_count(3)
    expect(user.field("New arm")).to_be_empty()
    expect(user.dialog).to_have_count(0)
    store.delete("two")
    user.sees("There is no such experiment")
    expect(user.main.get_by_role("button")).to_have_count(0)


def test_a_corrected_form_is_sent_however_slow_the_page_is(user, store):
    store.create("t", ["a", "b"])
    user.open("experiment=t&tab=settings")
    user.press("Delete experiment")
    held = []
    user.page.route("**/view", lambda route: held.append(route))
    try:
        user.press("Delete")
        user.field("Type t to confirm").fill("t")
        user.confirm("Delete")
    finally:
        user.page.unroute_all(behavior="ignoreErrors")
    assert "t" not in store
