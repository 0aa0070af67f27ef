"""What dump and explain read from a fresh recording: a launch's parameters, and an assertion's text."""

import re

from harness import TESTS, case_named, quick
from offline.test_dump import LAUNCHES


@quick
def test_launches_read_like_their_source(folder):
    folder.cutrace("record", folder.compile(TESTS / "samples/parameters.cu"))
    launches = re.findall(r"launch: (.*)", folder.cutrace("dump", "-v").stdout)
    assert [re.sub(r"#\d+", "#", each) for each in launches] == [re.sub(r"#\d+", "#", each) for each in LAUNCHES]


def test_assertion_is_kept_and_still_printed(folder):
    program = folder.compile(case_named("month-trips-device-assert").path)
    untraced = folder.run(program, status=None)
    (printed,) = [line for line in untraced.stderr.splitlines() if "Assertion" in line]
    traced = folder.cutrace("record", program, status=untraced.returncode)
    assert traced.stderr.startswith(untraced.stderr) and traced.stdout == untraced.stdout, traced
    assert folder.sql("SELECT message FROM logs WHERE message LIKE '%Assertion%'") == [(printed,)]
    assert "month < MONTHS" in folder.cutrace("explain").stdout
