from support.pages import blocks

PAGE = "docs/why-slow.md"


def test_the_page_shows_what_its_examples_print(project):
    output = project.run(project.write("slow.py", "\n\n".join(blocks(PAGE, "python")))).stdout
    assert output.replace(f"{project.folder.resolve()}/", "") == "".join(blocks(PAGE, "text"))
    assert len(blocks(PAGE, "text")) == 3
