"""Writes a configuration as YAML that Envoy reads back as it was meant."""

import io
import re

from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import SafeRepresenter

from routed_extproc.gateway.common import Config

# Envoy's parser follows older rules than ours: unquoted, a tier named `no` would be false, and a digest a number.
_NEEDS_QUOTES = re.compile(r"[^a-z]|(y|n|yes|no|on|off)$", re.IGNORECASE)


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> ScalarNode:
        style = "|" if "\n" in text else "'" if _NEEDS_QUOTES.match(text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Representer.add_representer(str, _Representer.represent_text)


def to_yaml(config: Config) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.default_flow_style = False
    yaml.width = 4096
    text = io.StringIO()
    yaml.dump(config, text)
    return text.getvalue()
