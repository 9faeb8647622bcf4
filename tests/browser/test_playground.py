"""The playground in JupyterLab."""

from tests.support.expecting import expect


def test_stepping_playing_and_changing_the_settings(lab):
    output = lab.run(0, "play = inspector.playground()\nplay")
    figure = output.locator(".gi-figure")
    expect(figure).to_contain_text("⌊(7 + 0 + 0 − 3) ÷ 1⌋ + 1 = 5")
    expect(figure.locator(".mark")).to_have_count(10)
    output.get_by_role("button", name="Back").click()
    expect(figure).to_contain_text("Output at row 4, column 4")
    output.get_by_role("button", name="Next").click()
    expect(figure).to_contain_text("Output at row 0, column 0")

    def slide(name, steps):
        for _ in range(steps):
            output.locator(".widget-slider", has_text=name).get_by_role("slider").press(
                "ArrowRight"
            )

    slide("dilation", 3)
    expect(figure).to_contain_text("No output: the window spans 9×9")
    output.get_by_label("padding").select_option("SAME")
    slide("stride", 3)
    expect(figure).to_contain_text("⌊(7 + 3 + 3 − 9) ÷ 4⌋ + 1 = 2")
    output.locator(".widget-play button").first.click()
    expect(figure).to_contain_text("Output at row 1, column 1")
    assert lab.evaluate("play.output.shape") == "(2, 2)"
