"""Test results as JUnit XML."""

from collections.abc import Callable, Sequence
from xml.etree import ElementTree

from routed_extproc.offline.assurance.cases import CaseResult


def junit(results: Sequence[CaseResult], printable: Callable[[str], str]) -> bytes:
    """`printable` must spell out control characters, which XML cannot hold."""
    root = ElementTree.Element("testsuites")
    failed = sum(bool(result.failures) for result in results)
    suite = ElementTree.SubElement(root, "testsuite", name="routedctl", tests=str(len(results)), failures=str(failed))
    for result in results:
        located = result.located
        case = ElementTree.SubElement(suite, "testcase", classname=located.suite, name=printable(located.case.name))
        if result.failures:
            failure = ElementTree.SubElement(case, "failure", message=printable(result.failures[0]))
            failure.text = printable("\n".join((located.place, *result.failures)))
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
