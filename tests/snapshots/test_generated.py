"""What `routedctl crd` writes. These need no API server."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from routed_extproc.snapshots.files import read_documents
from tests.support.cli import routedctl
from tests.support.resources import resource
from tests.support.service import tier

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def schemas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schemas")
    routedctl("crd", "--format", "json-schema", "--out", folder)
    return {file.stem: json.loads(file.read_text()) for file in folder.iterdir()}


@pytest.mark.parametrize(("form", "path"), [("crd", "charts/routed/crds/crds.yaml"), ("markdown", "docs/fields.md")])
def test_the_committed_copy_is_current(form, path):
    command = f"routedctl crd --format {form} --out {Path(path).parent}"
    assert routedctl("crd", "--format", form).stdout == (ROOT / path).read_text(), f"run `{command}`"


def test_tests_and_claims_are_no_crds():
    kinds = {each["spec"]["names"]["kind"] for each in json.loads(routedctl("crd", "--json").stdout)["items"]}
    assert kinds == {"ModelTier", "DataClass", "RoutingPolicy", "RouterProfile"}


def test_editors_accept_every_resource_that_we_ship(schemas):
    documents, _ = read_documents([ROOT / "examples" / "resources.yaml", ROOT / "routed_extproc/offline/starter"])
    assert {document.data["kind"].lower() for document in documents} | {"routed"} == schemas.keys()
    for schema in schemas.values():
        Draft7Validator.check_schema(schema)
    for document in documents:
        for name in ("routed", document.data["kind"].lower()):
            Draft7Validator(schemas[name]).validate(document.data)


@pytest.mark.parametrize(
    "wrong",
    [
        resource("DataClass", "a", rank=1, constraints={"requireJurisdication": ["EU"]}),
        resource("DataClass", "a", rank=1, constraints={"requireJurisdiction": ["Europe"]}),
        resource("DataClass", "a", rank=1, detection={"minConfidence": 70}),
        resource("DataClass", "a"),
        resource("RouterProfile", "a", costModel={"fxToEUR": {"USD": 0}}),
        resource("RouterProfile", "a", costModel={"fxToEUR": {"usd": 1}}),
        {**tier("a", eu=True), "kind": "Tier"},
    ],
)
def test_editors_mark_a_mistake(schemas, wrong):
    assert not Draft7Validator(schemas["routed"]).is_valid(wrong)
