import re
from pathlib import Path

PAGE = Path(__file__).parents[4] / "docs" / "why-slow.md"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE.read_text(), re.S | re.M)


def test_the_page_shows_what_its_examples_print(project):
    output = project.run(project.write("slow.py", "\n\n".join(blocks("python")))).stdout
    assert output.replace(f"{project.folder.resolve()}/", "") == "".join(blocks("text"))
    assert len(blocks("text")) == 3
