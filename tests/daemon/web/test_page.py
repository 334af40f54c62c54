"""The page in headless Chromium, worked as an operator would."""

import re
from contextlib import ExitStack

import numpy as np
import pytest
import trimesh
from playwright.sync_api import expect
from scipy.spatial.transform import Rotation

from beliefscan.daemon.config import Config
from beliefscan.daemon.service.lifecycle import Service
from beliefscan.daemon.web import serving
from beliefscan.drivers.emulators.mishaps import inject
from beliefscan.protocol import Client, Endpoint, commands
from beliefscan.protocol.points import pack_points
from tests.daemon.harness import PATIENCE, seen, submit_run, until
from tests.daemon.test_scenes import scene, standing
from tests.daemon.web.operating import PHONE, field, pixels, press

MARKUP = "<img src=x onerror=alert(1)>"
LONG = "W" * 200
BLUE, GREY = "b > 1.25 * g && g > 1.2 * r", "b > 60 && b < 140 && b - r < 12"
ORANGE, TEAL = "r > 1.5 * g && g > 3 * b", "g > 2.5 * r && g > b && b > 2 * r"
BRICK = trimesh.creation.box([44, 26, 18])
STUDDED = BRICK + trimesh.creation.box([12, 12, 8]).apply_translation([10, 0, 12])


def stl(name, mesh):
    return {"name": name, "mimeType": "model/stl", "buffer": mesh.export(file_type="stl")}


def teach_mesh(site, name, mesh, **terms):
    corners = pack_points(mesh.triangles.reshape(-1, 3))
    site.client.call(commands.Teach(name=name, triangles=corners, **terms))


def empty_runs(site, count):
    for _ in range(count):
        site.client.start()
        site.client.finish()


# What was matched


def test_the_match_is_drawn_with_its_pose_and_the_belief_follows_the_view(site, page):
    site.open(page)
    expect(page.locator("#simulated")).to_be_visible()
    field(page, "Views").fill("2")
    field(page, "Tag").fill(MARKUP)
    press(page, "Identify")
    expect(page.locator("#verdict")).to_contain_text(MARKUP)
    expect(page.locator("#verdict h2")).to_have_text("lemon")
    expect(page.locator("#totals tr").first).to_have_text(re.compile(r"lemon>?99\.\d+%2"))
    expect(page.locator("#sphere text")).to_have_count(2)
    expect(page.locator("#scene-caption")).to_contain_text(re.compile("view 2.*Matched: lemon"))
    expect(page.locator("#findings")).to_contain_text(re.compile(r"Centre.*±\s0\.\d+\smm"))
    expect(page.locator("#findings")).to_contain_text("the turn about this axis is open")
    until(lambda: pixels(page, BLUE) > 500 and pixels(page, GREY) > 50)
    field(page, "Object").first.uncheck()
    expect(field(page, "Fit")).to_be_checked()
    expect(page.locator("#scale")).to_be_visible()

    page.locator("#view-2").press("ArrowLeft")
    expect(page.locator("#view h2")).to_contain_text("View 1 alone")
    expect(page.locator("#totals h2")).to_contain_text("Belief after view 1 of 2")
    expect(page.locator("#totals tr").first).to_have_text(re.compile(r"lemon.*%1$"))
    expect(page.locator("#scene-caption")).to_contain_text("view 1")
    assert page.locator("main img").count() == 0


def test_a_vote_beside_much_doubt_is_explained(site, page):
    run = submit_run(site.client, "lemon", views=1, priors={"unknown": 0.999}).run
    site.open(page, f"#run={run}")
    expect(page.locator("#view tr").first).to_contain_text("✓")
    expect(page.locator("#view")).to_contain_text("says only that the view fits")


@pytest.mark.slow
def test_a_cad_file_is_taught_and_a_flawed_copy_shows_its_flaw(site, page):
    site.open(page)
    press(page, "Teach…")
    field(page, "A CAD file").check()
    field(page, "File to teach from").set_input_files(stl("notes.stl", BRICK) | {"buffer": b"hi"})
    expect(page.locator("#teach-file")).to_contain_text("notes.stl: it is cut short")
    expect(page.locator("#teach .primary")).to_be_disabled()
    field(page, "Name").fill("")
    field(page, "File to teach from").set_input_files(stl("brick.stl", BRICK))
    expect(field(page, "Units and size")).to_have_value("")
    field(page, "Units and size").select_option(label="mm: 44 × 26 × 18 mm")  # noqa: RUF001
    press(page, "Teach")
    expect(page.locator("#notice")).to_contain_text("Learned brick.")

    press(page, "Place…")
    field(page, "File to place").set_input_files(stl("studded.stl", STUDDED))
    field(page, "Units and size to place").select_option("mm")
    field(page, "Yaw, °").fill("30")
    press(page, "Place")
    expect(page.locator("#notice")).to_contain_text("The part is on the table.")
    field(page, "Views").fill("3")
    press(page, "Identify")
    expect(page.locator("#verdict")).to_contain_text("Nearest: brick")
    expect(page.locator("#findings")).to_contain_text("one of 4 orientations")
    page.locator("#findings li", has_text=re.compile("excess|thicker")).first.click()
    until(lambda: pixels(page, ORANGE) > 1000)

    press(page, "Teach this part…")
    expect(field(page, "Name")).to_be_focused()
    expect(page.locator("#teach [value=run]")).to_be_checked()

    press(page, "Verify…")
    expect(field(page, "Compare with")).to_have_value("brick")
    field(page, "Compare with").fill("bri")
    press(page, "Verify")
    expect(page.locator("#verdict")).to_contain_text("Out of toleranceCompared with brick at ±0.2")
    expect(page.locator(".measurements tr", has_text="length")).to_contain_text("44.00")
    expect(page.locator("#colours")).to_contain_text("not checked")
    teach_mesh(site, "brick", STUDDED, replace=True)
    expect(page.locator("#scene-caption")).to_contain_text("changed or removed after this run")


def test_a_pose_in_a_robots_frame_is_told_in_numbers_and_drawn_on_the_table(site, page):
    turn = Rotation.from_euler("xyz", [10, -20, 130], degrees=True).as_matrix()
    # All the doubt is in a turn about a point far from the origin, which the point itself escapes.
    center = np.array([300.0, 0, 0])
    doubt = np.append(np.cross(turn @ center, [0, 0, np.radians(5)]), [0, 0, 5])
    symmetry = {"rotations": [np.eye(3).tolist()] * 2, "axes": [], "center": center.tolist()}
    pose = {"rotation": turn.tolist(), "translation": ([1, 2, 3] - turn @ center).tolist()}
    pose |= {"frame": "robot", "symmetry": symmetry, "rivals": []}
    pose["covariance"] = (np.outer(doubt, doubt) + np.diag([0.01, 0, 0, 0, 0, 0])).tolist()
    to_robot = {"rotation": turn.tolist(), "translation": [1, 2, 3]}
    verdict = {"object": "a", "pose": pose, "to_robot": to_robot, "checked": 1, "unchecked": []}
    site.open(page)
    told, drawn = page.evaluate(
        """async verdict => {
          const { showFindings } = await import("./findings.js");
          const { matchOf } = await import("./matches.js");
          showFindings(verdict);
          return [findings.textContent, matchOf({ verdict }, { to_table: {} }).pose];
        }""",
        verdict,
    )
    assert "Centre1, 2, 3 ± 0.1 mmRoll, pitch, yaw10°, -20°, 130° ± 5°" in " ".join(told.split())
    assert np.allclose(drawn["rotation"], np.eye(3))
    assert np.allclose(drawn["translation"], -center)


def test_the_finds_of_a_scene_are_shown_together(site, page):
    top = scene(standing("lemon", -60), standing("small_sphere", 60))
    first, last = site.client.call(commands.Survey(scan=top)).verdicts
    site.open(page)
    expect(page.locator("#finds bdi")).to_have_text([first.object, last.object])
    until(lambda: pixels(page, TEAL) > 200)
    page.locator(f"#find-{first.run}").click()
    expect(page.locator("#scene-caption")).to_contain_text(f"Matched: {first.object}")
    field(page, "Whole scene").uncheck()
    until(lambda: pixels(page, TEAL) < 20)


def test_advice_shows_while_a_planner_has_a_run_open(site, page):
    site.open(page)
    site.client.start()
    best = site.client.scan().advice.positions[0]
    expect(page.locator("#advice")).to_contain_text(f"turn {best.position['turn']:.0f}")
    expect(page.locator("#sphere .advised")).to_be_visible()
    site.client.finish()
    expect(page.locator("#advice")).to_be_hidden()


def test_every_view_of_a_long_run_is_there_and_another_run_has_a_fresh_camera(site, page):
    other = submit_run(site.client, "block", views=1).run
    site.client.start()
    site.client.call(commands.Submit(scan=seen("lemon")))
    speck = commands.Points(points=pack_points(np.eye(3)))
    for _ in range(99):
        site.client.call(commands.Submit(scan=speck))
    long = site.client.finish().run
    site.open(page, f"#run={other}")
    before = until(lambda: pixels(page, "true"))
    page.locator(f"#run-{long}").click()
    expect(page.locator("#columns label")).to_have_count(100)
    page.locator("#view-1").check()
    expect(page.locator("#scene-caption")).to_contain_text("view 1:")
    for _ in range(4):
        page.locator("#scene").press("+")
    page.locator("#view-100").check()
    expect(page.locator("#view h2")).to_contain_text("View 100 alone")
    page.locator(f"#run-{other}").click()
    expect(page.locator("#scene-caption")).to_contain_text(f"Run #{other},")
    until(lambda: pixels(page, "true") == pytest.approx(before, rel=0.05))


# Teaching, and the library


def test_the_run_that_was_chosen_is_the_one_that_is_learned(site, page):
    run = submit_run(site.client, "block", views=2).run
    site.open(page)
    press(page, "Teach…")
    field(page, "Name").fill(MARKUP)
    field(page, f"The scans of run {run}").check()
    expect(page.locator("#teach-warning")).to_contain_text(f"Run {run} was identified as block")
    submit_run(site.client, "lemon", views=1)
    expect(page.locator("#verdict h2")).to_have_text("lemon")
    press(page, "Teach")
    expect(page.locator("#notice")).to_contain_text(f"Learned {MARKUP}.")
    expect(page.locator("#notice")).to_contain_text("cannot be told from block")
    assert site.objects()[MARKUP].scans == 2
    assert page.locator("main img, #notice img").count() == 0


@pytest.mark.slow
def test_a_lesson_outlasts_a_reload_and_says_how_it_ended(site, page):
    site.emulated.clock.speed = 5
    site.open(page)
    for button, ending in [("Cancel", "cancelled"), ("Stop", "stopped")]:
        press(page, "Teach…")
        field(page, "Name").fill("part")
        press(page, "Teach")
        expect(page.locator("#cancel")).to_be_visible()
        page.reload()
        expect(page.locator("#state")).to_have_text("Learning")
        press(page, button)
        expect(page.locator("#notice")).to_contain_text(f"not learned.The lesson was {ending}.")
    assert "part" not in site.objects()


def test_teach_offers_only_what_works(site, page):
    teach_mesh(site, "brick", BRICK)
    site.open(page)
    press(page, "Teach…")
    offered = page.locator("#teach-known label:visible")
    field(page, "Name").fill("brick")
    expect(offered).to_have_text(["Replace what was learned"])
    field(page, "Replace what was learned").check()
    field(page, "Name").fill("lemon")  # from scans with no poses, so it takes no underside
    expect(offered).to_have_text(["Add as another specimen", "Replace what was learned"])
    expect(page.locator("#teach-known :checked")).to_have_count(0)
    field(page, "Name").fill("   ")
    press(page, "Teach")
    expect(field(page, "Name")).to_have_js_property("validationMessage", "Give the part a name.")
    expect(page.locator("#notice")).to_be_hidden()


@pytest.mark.slow
def test_an_object_is_found_renamed_rolled_back_and_removed(site, page):
    teach_mesh(site, "035_power_drill", BRICK)
    site.client.call(commands.Amend(name="035_power_drill", tolerance=0.5))
    site.open(page)
    page.locator("#show-library").check()
    page.locator("#filter").fill("power drill")
    expect(page.locator("#library a")).to_have_count(1)
    page.locator("#library a").click()
    expect(page.locator("#verdict")).to_contain_text("44 × 26 × 18 mm")  # noqa: RUF001
    until(lambda: pixels(page, TEAL) > 5000)

    field(page, "New name").fill("Écrou #1 & 2")
    press(page, "Rename")
    expect(page.locator("#verdict h2")).to_have_text("Écrou #1 & 2")
    page.locator("#filter").fill("ecrou")
    expect(page.locator("#library bdi")).to_have_text(["Écrou #1 & 2"])
    page.reload()
    press(page, "Roll back to revision 1")
    expect(page.locator("#object-facts")).to_contain_text("±0.2 mm")
    page.get_by_text("Remove…").click()
    press(page, "Remove for good")
    expect(page.locator("#notice")).to_contain_text("Removed Écrou")
    assert len(site.objects()) == 3


# Runs


def test_runs_are_found_and_a_past_one_stays_on_show(site, page):
    old = submit_run(site.client, "block", tag="lot 7/a").run
    empty_runs(site, 50)
    site.open(page)
    page.get_by_text("Find runs").click()
    field(page, "Runs whose tag begins with").fill("lot 7")
    expect(page.locator("#runs a")).to_have_text([re.compile(f"block#{old}")])
    field(page, "Runs of the object").fill("LEM")
    expect(page.locator("#runs")).to_have_text("No run matches.")
    field(page, "Runs of the object").fill("blo")
    expect(page.locator("#runs a")).to_have_count(1)
    field(page, "Runs with the result").select_option("Not sure")
    expect(page.locator("#runs")).to_have_text("No run matches.")

    field(page, "Go to run").fill("99999")
    field(page, "Go to run").press("Enter")
    expect(page.locator("#verdict h2")).to_have_text("There is no run 99999")
    expect(page.locator("#runs li")).to_have_count(50)
    press(page, "Older runs")
    page.locator(f"#run-{old}").click()
    expect(page.locator("#verdict h2")).to_have_text("block")
    expect(page.locator("body")).not_to_contain_text("99999")

    site.client.start()
    site.client.call(commands.Submit(scan=seen("lemon")))
    expect(page.locator("#state")).to_have_text("Identifying")
    expect(page.locator("#verdict h2")).to_have_text("block")
    press(page, "Back to the latest run")
    expect(page.locator("#verdict")).to_contain_text("No verdict yet, after 1 view.")
    expect(page.locator("#runs a").first).to_contain_text(f"#{old + 51}")
    site.client.call(commands.Submit(scan=seen("lemon", 1)))
    expect(page.locator("#columns label")).to_have_count(2)
    site.client.finish()


@pytest.mark.slow
def test_a_run_keeps_its_address_through_a_restart_and_old_errors_go(site, page):
    run = submit_run(site.client, "block", views=1).run
    submit_run(site.client, "lemon", views=1)
    site.open(page)
    page.locator(f"#run-{run}").click()
    page.reload()
    expect(page.locator("#verdict h2")).to_have_text("block")
    site.daemon.close()
    expect(page.locator("#alarm")).to_contain_text("No daemon is serving")
    expect(page.locator("#outcome")).to_have_css("filter", "grayscale(1)")
    press(page, "Stop")
    expect(page.locator("#notice")).to_contain_text("NOT confirmed")
    site.start()
    expect(page.locator("#state")).to_have_text("Ready")
    expect(page.locator("#notice")).to_be_hidden()
    expect(page.locator("#verdict h2")).to_have_text("block")


# The rig


def test_stop_fault_reset_and_home(site, page):
    emulated = site.emulated
    emulated.clock.speed = 5
    page.set_viewport_size({"width": 768, "height": 1024})
    site.open(page)
    press(page, "Identify")
    expect(page.locator("#verdict h2")).to_have_text("Looking…")
    press(page, "Cancel")
    expect(page.locator("#verdict h2")).to_have_text("Interrupted")
    press(page, "Identify")
    until(lambda: emulated.laser_is_on)
    page.locator("#lists").scroll_into_view_if_needed()
    expect(page.locator("#stop")).to_be_in_viewport(ratio=1)
    field(page, "Tag").press("Escape")
    expect(page.locator("#state")).to_have_text("Stopped")
    expect(page.locator("#verdict h2")).to_have_text("Stopped")
    until(lambda: not emulated.laser_is_on)

    emulated.clock.speed = float("inf")
    press(page, "Reset")
    expect(page.locator("#state")).to_have_text("Ready")
    expect(page.locator("#verdict")).not_to_contain_text("reset", ignore_case=True)
    inject(emulated, "stage_vanish")
    expect(page.locator("#state")).to_have_text("Fault")
    told = f"{site.client.status().fault}. Once the cause is mended"
    expect(page.locator("#alarm")).to_contain_text(told, ignore_case=True)
    press(page, "Reset")
    expect(page.locator("#notice")).to_contain_text("Could not reset.")
    emulated.mend()
    press(page, "Reset")
    expect(page.locator("#alarm")).to_contain_text("Not homed")
    expect(page.locator("#identify button")).to_be_disabled()
    press(page, "Home")
    expect(page.locator("#identify button")).to_be_enabled()


def test_an_empty_table_and_a_part_out_of_reach_say_what_to_do(site, page):
    site.open(page)
    press(page, "Place…")
    press(page, "Place")
    expect(page.locator("#notice")).to_contain_text("The table is clear.")
    field(page, "Views").fill("1")
    press(page, "Identify")
    expect(page.locator("#verdict")).to_contain_text("Put a part on the table, and press Identify.")
    expect(page.locator("#totals")).to_be_hidden()
    site.client.call(commands.Place(objects=[commands.Thing(name="block", at=(38, 0))]))
    press(page, "Identify")
    expect(page.locator("#verdict")).to_contain_text(re.compile("Out of reach.*Move it inside"))
    expect(page.locator("#alarm")).to_contain_text(re.compile("crosses the envelope.*press Reset"))


def test_an_empty_library_says_what_to_do_and_the_page_says_when_its_server_ends(folder, page):
    with ExitStack() as server, Service(Config(), folder, None):
        page.goto(server.enter_context(serving(Endpoint.at(folder))))
        with Client(folder, timeout=PATIENCE) as client:
            client.wait_until_started()
        expect(page.locator("#no-objects")).to_be_visible()
        expect(page.locator("#simulated")).to_be_hidden()
        expect(page.locator("#open-place")).to_be_hidden()
        server.close()
        expect(page.locator("#alarm")).to_contain_text("server does not answer")
    expect(page.locator("#state")).to_have_text("Not live")


def test_stop_needs_no_script(site, browser):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(site.address)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        until(lambda: site.client.status().state == "stopped")


# Layout


def test_a_long_name_leaves_the_layout_alone_and_a_phone_shows_all_that_matters(site, page):
    site.client.call(commands.Amend(name="block", new_name=LONG))
    run = submit_run(site.client, "block", tag=LONG).run
    site.open(page)
    expect(page.locator("#verdict h2")).to_have_text(LONG)
    expect(page.locator("#course")).to_be_in_viewport(ratio=1)

    page.set_viewport_size(PHONE)
    site.emulated.clock.speed = 5
    press(page, "Identify")
    expect(page.locator("#progress")).to_be_in_viewport(ratio=1)
    for name in ("#rig-name", "#simulated", "#state", "#task", "html"):
        assert page.locator(name).evaluate("one => one.scrollWidth <= one.clientWidth"), name
    press(page, "Cancel")
    site.emulated.clock.speed = float("inf")
    page.locator(f"#run-{run}").click()
    expect(page.locator("#verdict h2")).to_have_text(LONG)
    expect(page.locator("#verdict")).to_be_in_viewport(ratio=1)
    expect(page.locator("#colours")).to_be_visible()
    picture = page.locator("#scene").bounding_box()
    for name in ("#scene-caption", "#layers", "#legend"):
        box = page.locator(name).bounding_box()
        assert not 1 < box["y"] + box["height"] - picture["y"] < picture["height"] + 1
    site.client.call(commands.Amend(name=LONG, new_name="block"))
