"""Whether a labelled value could have been issued, judged by python-stdnum alone and not by the detectors."""

from stdnum import iban, luhn
from stdnum.pl import pesel
from stdnum.us import itin, ssn

from decision.vocabulary import Entity


def could_be_issued(entity: Entity, value: str) -> bool:
    """The sets' generators also invent numbers such as PESEL 12345678901, which a checksum must refuse."""
    match entity:
        case Entity.IBAN:
            return bool(iban.is_valid(value, check_country=False))
        case Entity.CREDIT_CARD:
            return bool(luhn.is_valid(value.replace(" ", "").replace("-", "")))
        case Entity.NATIONAL_ID:
            # Nine bare digits carry no checksum: the sets use them for patient and passport numbers too.
            return bool(pesel.is_valid(value) or ("-" in value and (ssn.is_valid(value) or itin.is_valid(value))))
        case _:
            return True
