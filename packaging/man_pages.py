"""Generates the man pages from the public headers' comments.

doxygen2man writes a page for each function. It leaves out what fields, enumerators and macros mean,
so each struct and each header gets Doxygen's own page, and the functions' pages point to those.
The names of macros and of other types lead to their header's page.

Usage: man_pages.py DOXYFILE HEADER_DIR OUTPUT_DIR DEPFILE VERSION
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree


def without_section(page, heading):
    return re.sub(rf'^\.SH "?{heading}\b.*?(?=^\.SH |\Z)', "", page, flags=re.MULTILINE | re.DOTALL)


def page_name(header):
    """Plain "signal.h" would hide the system's page."""
    return "brood" if header.stem == "brood" else f"brood-{header.name}"


def xml_name(header):
    return header.name.replace("_", "__").replace(".h", "_8h.xml")


def doxygen_page(path, name):
    page = without_section(path.read_text(), "Author")
    page = re.sub(r"^\.SH SYNOPSIS\n(\.(br|PP)\n)*(?=\.SH)", "", page, flags=re.MULTILINE)
    page = re.sub(r'^\.TH "[^"]*" 3 "[^"]*"', f'.TH "{name}" 3 ""', page)
    return re.sub(r"(?<=\.SH NAME\n)\S+", name, page)


def function_pages(header, work, version):
    """Yields (name, page) for each function of the header."""
    out = Path(tempfile.mkdtemp(dir=work))
    xml = xml_name(header)
    # doxygen2man would show `int ends[2]` as `int ends`.
    source = work / "xml" / xml
    source.write_text(re.sub(r"(</declname>)\s*<array>(.*)</array>", r"\2\1", source.read_text()))
    options = ["-m", "-i", "brood/", "-p", f"Brood {version}", "-H", "Brood", "-D", " ", "-o", out]
    subprocess.run(["doxygen2man", *options, xml], cwd=work, check=True, stdout=subprocess.DEVNULL)
    for path in out.glob("brood_*.3"):
        yield path.stem, path.read_text()


def macros_and_types(header, work):
    members = ElementTree.parse(work / "xml" / xml_name(header)).iter("memberdef")
    names = {member.findtext("name") for member in members if member.get("kind") != "function"}
    return {name for name in names if name.isidentifier()}  # an enum may have no name


def point_to_types(page, header, structs):
    """Replaces the bare struct listings with references to the pages that explain them."""
    for heading in ["STRUCTURES", "COPYRIGHT", "SEE ALSO"]:
        page = without_section(page, heading)
    page = re.sub(r"^\.SH DESCRIPTION\n(\.PP *\n)*(?=\.SH|\Z)", "", page, flags=re.MULTILINE)
    mentioned = set(re.findall(r"brood_\w+", page)) & structs
    mentioned |= set(re.findall(r"(brood_\w+)\(\)", page))
    related = [*sorted(mentioned), page_name(header), "brood-base.h"]
    references = ",\n".join(f".BR {name} (3)" for name in dict.fromkeys(related))
    return f"{page}.SH SEE ALSO\n.nh\n.ad l\n{references}\n"


def generate(doxyfile, headers, version, work):
    """Yields (name, page) for every header and for each name that it declares."""
    inputs = " ".join(f'"{header}"' for header in headers)
    settings = f"{doxyfile.read_text()}INPUT = {inputs}\nPROJECT_NUMBER = {version}\n"
    settings += f'STRIP_FROM_INC_PATH = "{headers[0].parents[1]}"\n'
    subprocess.run(["doxygen", "-"], input=settings, text=True, cwd=work, check=True)
    native = work / "man" / "man3"
    structs = {path.stem for path in native.glob("brood_*.3")}
    for name in structs:
        yield name, doxygen_page(native / f"{name}.3", name)
    for header in headers:
        yield page_name(header), doxygen_page(native / f"{header.name}.3", page_name(header))
        for name in macros_and_types(header, work) - structs:
            yield name, f".so man3/{page_name(header)}.3\n"
        for name, page in function_pages(header, work, version):
            yield name, point_to_types(page, header, structs)


def main(doxyfile, header_dir, output_dir, depfile, version):
    headers = sorted(Path(header_dir).resolve().glob("*.h"))
    with tempfile.TemporaryDirectory() as work:
        pages = dict(generate(Path(doxyfile), headers, version, Path(work)))
    output = Path(output_dir)
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    for name, page in pages.items():
        (output / f"{name}.3").write_text(page)
    inputs = " ".join(str(path).replace(" ", r"\ ") for path in [header_dir, *headers])
    Path(depfile).write_text(f"{output}: {inputs}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
