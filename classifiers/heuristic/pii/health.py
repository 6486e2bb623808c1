"""Statements about somebody's health. A condition alone is a topic; it counts when someone is said to have it."""

import re

from classifiers.heuristic.pii.rule import Candidate, Extent, Rule, value_around
from classifiers.heuristic.pii.syntax import ASSIGN, LETTER, LOWER, START, UPPER, WORD, any_of
from classifiers.heuristic.pii.tables import LABEL_ENDS, column_rule, rest_of_row
from classifiers.heuristic.scanner import Pattern
from classifiers.spans import Span
from decision.vocabulary import Entity

# Stems, so that one often serves several languages.
_CONDITIONS = any_of(
    "diab[eéè]t|cancer|cáncer|tumou?r|leuk[aeä]+mi|leuc[eé]mi"
    "|lymphom|melanom|carcinom|asth?ma|asthme|epilep|épilep|hypertens",
    r"\bhiv\b|\bvih\b|(?-i:\bAIDS\b)|hepatit|hépatit|covid|tuberculos"
    r"|pneumoni|bronchit|arthrit|art[h]?ros|osteoporos|scl[eé]ros",
    "depressi(?:on|e)|dépression|depresi[óo]n|depresj|anxiety|bipola|schizo"
    r"|esquizo|autis[mt]|dementi[ae]\b|demencia|démence|alzheimer|parkinson",
    r"\badh[ds]\b|\bptsd\b|\bcopd\b|\bocd\b|anorexi|bulimi|insomni"
    r"|migr[aä]i?[nñ]|allerg|alerg|eczema|psoriasis|crohn|an[a]?emia",
    "pregnan|miscarriage|abortion|chemotherap|chimiothérap|quimioterap|chemioterap|dialys|diálisis|dializ|infar[ck]t",
    "heart (?:attack|disease|failure|condition)|(?:high|low) blood pressure"
    "|high cholesterol|a stroke|seizures|concussion",
    "(?:kidney|liver|lung|thyroid|autoimmune|coronary artery) (?:disease|failure)"
    "|(?:eating|panic|sleep|personality) disorder",
    "(?:chest|back|chronic|abdominal|joint) pain|panic attacks"
    "|headaches|sleep apno?ea|hypothyroid|endometrios|fibromyalg",
    r"(?:ear|sinus|tract|respiratory|bacterial|viral) infection"
    r"|sinusitis|gastritis|influenza|the flu\b|a fever|alcoholi[sc]",
    "insulin|metformin|lisinopril|sertralin|fluoxetin|citalopram"
    "|statin\\b|amoxicillin|levothyroxin|warfarin|antidepress",
    r"krebs|bluthochdruck|schwanger|schlaganfall|demenz|sklerose"
    r"|angststörung|schmerzen|bandscheiben|burn-?out|entzündung",
    r"enceinte|\bsida\b|\bavc\b|maladie d|anxiété|douleurs|embarazada|\basma\b"
    r"|hipertensi|ansiedad|enfermedad|\bictus|dolor(?:es|i)? (?:de|al)",
    r"cancro|incinta|ipertension|epiless|\bansia\b|malattia|emicrania"
    r"|epatite|kanker|zwanger|hoge bloeddruk|beroerte|ziekte van",
    r"cukrzyc|nowotw[oó]r|\braka\b|astm[ęaą]|nadciśnieni|w ciąży"
    r"|padaczk|zawał|\budar|białaczk|stwardnieni|zapaleni|chorob[ęy]",
    r"s[eé]roposit|sieroposit|c(?:o?e|œ)lia[ckq]|celíac|zöliaki|infarto|pilep[st]|pilett|asm[aá]tic|autyzm|astmat",
    r"chemo\b|chemo(?:kuur|therap)|chimio\b|quimio\b|chemio\b|radi[oa]th?[eé]rap|biops[iyj]|malignan|m[eé]tasta[sz]",
    r"leukämi|linfom|ch[łl]oniak|r(?:h?eu|hu)ma|artrit|tiroid|thyro[iï]d|schilddrüse|schildklier|tarczyc|hashimoto",
    r"fibrill?a[tcz]|arr?h?[yi]th?mi|herz(?:insuffizienz|fehler|schwäche)|hartaanval|hartfalen|crise cardiaque",
    r"insuffisance (?:r|card)|insuficiencia (?:r|card)|insufficienza (?:r|card)|niewydolno"
    r"|c[h]?olest[eé]rol|cirr?h?os[ie]",
    r"d[eé]pressi[fv]|deprimid|depress[oa]\b|psycho(?:s[ei]|ti)|trastorno|disturbo (?:bi|d'|os|al)|zaburzenia [lod]",
    r"fehlgeburt|fausse couche|miskraam|poroni[ełl]|grossesse|embarazo|gravidanza|dyslexi|dislessi|legasthen|tdah\b",
    r"neumon[ií]a|polmonit|longontsteking|bronqui[t]|hernia|hernie|\bernia|przepuklin"
    r"|glau[ck]om|colitis|lupus|tinnitus",
    r"l[eé]vothyrox|eut[h]?[yi]rox|ramipril|bisoprolol|omeprazol|venlafaxin|lithium carb|methotrexat|ritalin|ozempic",
    r"prozac|xanax|zoloft|adderall|lorazepam|diazepam|prednis|salbutamol|amlodipin|atorvastatin|antid[eé]presseur",
    r"(?-i:\b(?:CKD|BPCO|EPOC|POChP|KHK|T2DM)\b|\bMS(?:[.,]\s|\.?$))",
)
# German and Dutch put these at the end of a longer word. Looking for the others only where a word starts is faster.
_A_CONDITION = rf"{WORD}{_CONDITIONS}|krebs|schmerzen|entzündung|kanker|infar[ck]t|allergie|tumor"
_ENGLISH_PEOPLE = (
    r"i|he|she|(?:the |this |our )?patient"
    r"|(?:my|our|his|her) (?:\w+ )?(?:wife|husband|partner|son|daughter|child|kid|baby|mother"
    "|father|mom|mum|dad|brother|sister|grand\\w+|aunt|uncle|friend|colleague|employee|client|boss)"
)
_ENGLISH_VERBS = (
    "have|has|had|am|is|was|got|takes?|suffer(?:s|ed)? from|developed|tested positive for|liv(?:e|es) with"
    "|struggles? with|presents with|presented with|reports|underwent|started|survived"
)
_HAS = any_of(
    rf"(?:{_ENGLISH_PEOPLE}) (?:(?:also|still|recently|just|now|currently) )?(?:{_ENGLISH_VERBS})|i'm|i've|s?he's",
    "(?:was|been|were|got|recently) (?:diagnosed|treated|hospitali[sz]ed|admitted|prescribed)"
    "|(?:medical|family) history of|with a diagnosis of|suffers from",
    "ich (?:habe?|hatte|bin|leide|nehme)|(?:habe|bin|leide|nehme) ich"
    "|(?:er|sie|patient(?:in)?) (?:hat|hatte|ist|nimmt)|leidet (?:an|unter|seit)",
    r"mein\w* \S+ (?:hat|hatte|ist|nimmt)|bei (?:mir|ihm|ihr|mein\w+ \S+) wurde|(?:herr|frau) \S+ (?:hat|ist)",
    r"(?:ich|er|sie) (?:bekomm[et]|litt|war|wurde)|(?:hat|ist) (?:er|sie)|(?:mitarbeiter|kolleg)\w* (?:hat|ist)",
    r"j'(?:avais|étais)|(?:il|elle|m(?:on|a) \S+) (?:avait|était|fait|suit)|souffrait d\S*|suivie? pour|opérée? d\S*",
    r"tuve|he tenido|sufrí|mi \S+ (?:tuvo|tenía|sufre|sufrió)|de baja por|operaron de|me (?:detectaron|han detectado)",
    r"avevo|mi[oa] \S+ (?:aveva|era)|operat[oa] (?:di|per)|in cura per|ricoverat[oa] per|malat[oa] di",
    r"(?:zit|zat) (?:\w+ )?thuis met|(?:heb|ben|slik) ik|(?:ik|hij|zij|ze) (?:kreeg|krijgt?)|bij (?:mij|mijn \S+) is",
    r"(?:zdiagnozowano|wykryto|stwierdzono)|choruje na|chor[ya] na|przesz(?:edłem|łam)"
    r"|przyjmuję|m(?:ój|oja) \S+ miała?",
    r"j'ai|je (?:suis|souffre|prends|fais)|(?:il|elle|patiente?|m(?:on|a) \S+) (?:a|est|prend)"
    r"|souffre d\S*|m'a diagnostiqué|atteinte? d\S*",
    r"tengo|padezco|sufro|estoy|soy|tomo|(?:él|ella|paciente|mi \S+) (?:tiene|está|es|toma)"
    r"|padece|sufre de|diagnostica(?:ron|d[oa])",
    r"ho|soffro|sono|prendo|(?:lui|lei|paziente|mi[oa] \S+) (?:ha|è|prende)|soffre di|affett[oa] da|diagnosticat[oa]",
    r"ik (?:heb|had|ben|lijd|slik|gebruik)|(?:hij|zij|ze|patiënte?|mijn \S+) (?:heeft|had|is|slikt)|lijdt aan",
    r"mam|miał[ae]m|choruj[ęe]|cierpi[ę]?|jestem|biorę|leczę się"
    r"|(?:on|ona|pacjent(?:ka)?|m(?:ój|oja) \S+) (?:ma|jest)|zdiagnozowano u",
)
_OWN = any_of(
    r"(?:my|his|her)(?: \w+'s)?|patient's|mein(?:e[rmn]?)?|seine[rmn]?|m(?:on|a|es)|mijn|moj[aąe]|mojej|mi[oa]?"
)
# How clinicians open a note: an age, or the shorthand for a history.
_NOTE_OPENING = any_of(
    r"\d\d? ?(?:yo|y/o|y\.o\.) [mfw]\w*|hx of|pmhx?:?|s/p|z\. ?n\.|v\. ?a\.|zustand nach"
    r"|pat\.,?|atcd:?|antécédents? d\S*",
    r"(?:pa[tcz]ient[e]?|pacjent(?:ka)?|patientin|patiënte?),? (?:(?:lat|de|di|van) )?\d\d\S*",
)
_DIAGNOSED = any_of(
    r"(?:i|he|she|you|patient)(?: (?:was|were|am|is|has been|have been|got)|'ve been)(?: \w+ly| just)? diagnosed with",
    "(?:i am|i'm|he is|she is) on sick leave|(?:bin|ist) krankgeschrieben|(?:suis|est) en arrêt maladie",
    "(?:estoy|está) de baja médica|me diagnosticaron|mi hanno diagnosticato|m'a diagnostiqué|zdiagnozowano u mnie",
)
_FIELDS = any_of(
    "diagnos[ei]s?|diagnóstico|diagnoza|rozpoznanie"
    "|(?:medical|health)[ _](?:conditions?|history)|medications?|allergies",
    "prescription|prescribed|condition|symptoms|assessment|befund"
    "|medikation|traitement|diagnostic|medicación|terapia|medicatie",
)
_CLINICAL_FIELDS = any_of(
    "diagnos(?:is|e|i)|diagn[óo]stico?|diagnoza|rozpoznanie"
    "|medi[ck]ati(?:ons?|e)|medicación|chief complaint|allergie[sn]",
    "treatment(?: plan)?|therapie|behandlung|traitement|tratamiento|terapia|behandeling|leczenie|befund|admitted for",
)

# The sentence is about the subject, or about nobody in particular.
_A_TOPIC = re.compile(
    rb"(?i)\b(?:about|on the|question|paper|essay|research\w*|stud(?:y|ying|ied)|writing|reading|read|learning|curious"
    rb"|interested|heard|exam|frage|sur|sobre|pregunta|domanda|vraag|over|pytanie|duda|dubbio|artikel|articolo|referat)\b"
    rb"|\xc3\xbcber\b|\b(?:hoe|waarom|benieuwd|warum|neugierig|pourquoi|curieu\w+|curios[oa]|dlaczego|ciekaw[ya]?)\b"
)
# `sono` is also "they are", and `mam` before an infinitive is "I am to".
_NOT_OF_ONESELF = re.compile(
    rb"(?i)sono (?:i|gli|le|dei|degli|delle|(?:molt|tant|poch|alcun|quest|tutt|divers)[ie])\b"
    rb"|mam (?:\S+ )?\S+[aeiy]\xc4\x87 "
)
_THEY_ARE = re.compile(rb"(?i)\b(?:quali|quant[ie]|ci|cosa) \Z")
_SUPPOSED = re.compile(rb"(?i)\b(?:if|whether|wenn|falls|si|se|als|czy) \Z")
# The word's other meanings: drawing, landscapes and star signs.
_OTHER_MEANING = re.compile(
    rb"(?i)stroke[ -](?:of|width|colou?r|style)|depression in the|(?:star|zodiac|sun) sign|sternzeichen|horos[ck]o"
    rb"|aszendent|signe astro|segno zodiacale|signo (?:del )?zodi"
)


def _is_about_someone(candidate: Candidate) -> bool:
    if _OTHER_MEANING.search(candidate.before(20) + candidate.value + candidate.after(32)):
        return False
    if _NOT_OF_ONESELF.match(candidate.value):
        return False
    if candidate.value.startswith(b"sono ") and _THEY_ARE.search(candidate.before(9)):
        return False
    return not (_A_TOPIC.search(candidate.value) or _SUPPOSED.search(candidate.before(9)))


def _is_in_a_record(candidate: Candidate) -> bool:
    return re.search(rb"(?i)pa[tczj]{1,2}i?(?:e|\xc3\xab)nt\w*(?: \w+){0,2}\** ?:", candidate.before(240)) is not None


_FEW_WORDS = r"(?:[^\s.?!;:]+ ){0,5}?[^\s.?!;:]*?"

_NAMED_PERSON_HAS = (
    rf"(?:(?:Mrs?|Ms)\.?|{UPPER}{LOWER}+) {UPPER}{LOWER}+ (?:has|hat|tiene|ha|heeft|ma|is|ist) (?:type \d |\w+ )?"
)
_SOMEONE_HAS = (
    rf"{_HAS} {_FEW_WORDS}|{_NAMED_PERSON_HAS}|{_OWN} (?:type \d |chronic |severe )?"
    rf"|{_NOTE_OPENING} {_FEW_WORDS}|{_FIELDS}{ASSIGN}[\[\"'\s-]*{_FEW_WORDS}"
)
_FILLED_IN = rf"{WORD}{_CLINICAL_FIELDS}\** ?:[ *]*{UPPER}"
# A code of the ICD-10.
_CODED = rf"{WORD}(?i:diagn[oó]s\w*|diagnoza|rozpoznanie|icd(?:-?10)?(?:.code)?){ASSIGN}[A-TV-Z]\d\d"
_DIAGNOSIS = any_of("diagnos(?:ed|tica|tiq)|sick leave|krankgeschrieben|arrêt maladie|baja médica|zdiagnozowano")

# The value is what someone is said to have, without the words that say so. The rules match only its stem or its start.
_QUALIFIER = any_of(
    r"type \d|stage \w+|chronic|severe|acute|clinical|multiple|rheumatoid|gestational"
    "|breast|lung|prostate|skin|colon|brain|ovarian|pancreatic|urinary"
)
# These say little without the next word: "maladie de Crohn".
_KIND_OF_CONDITION = any_of(
    r"(?:maladie|enfermedad|malattia|dolor\w*|c[aá]ncer|cancro) d(?:[eiu] (?:la )?|')|ziekte van "
    r"|(?:chorob[ęy]|trastorno|zapaleni\w|raka|stwardnieni\w|niewydolno\S+) "
)
_CONDITION = (
    rf"(?:{_QUALIFIER} )*(?:{_KIND_OF_CONDITION}{LETTER}|(?:{LETTER}-?)*?{_CONDITIONS})(?:-?(?:{LETTER}|\d))*(?:'s)?"
    r"(?i: (?:disease|disorder|syndrome|mellitus|(?:type?|tipo|typu) \d))*"
)
_LISTED = rf"{_CONDITION}(?:,? (?:(?:and|und|et|y|e|en|i) )?{_CONDITION})*"
_CLAUSE = r"""[^\s.,;!?"\\\x00]+(?: [^\s.,;!?"\\]+){0,4}"""
_WHAT_WAS_DIAGNOSED = (
    rf"(?i:diagnosed with|diagnosticaron|diagnosticato|diagnostiqué|u mnie) (?:{_FEW_WORDS}({_LISTED})|({_CLAUSE}))"
    r"|(?i:sick leave|krankgeschrieben|arrêt maladie|baja médica)"
)
_FIELD_VALUE = rf"""{_CLINICAL_FIELDS}\** ?:[ *]*({UPPER}(?: *[^\s"\\|*.;]|\.\d)*)"""

_LABELS = any_of(
    "diagnos(?:is|es?|i)|diagn[óo]stico?|diagnoza|rozpoznanie|icd[ _-]?(?:10)?(?:[ _]code)?",
    "(?:medical|health)[ _](?:conditions?|history)|medi[ck]ati(?:ons?|e)|medicación",
)
_LABEL = Pattern(rf"{_LABELS}$")
_IN_A_CELL = Pattern(rf"^[A-TV-Z]\d\d(?:\.\d\d?)?$|{_A_CONDITION}")
# A row about someone has their number, age or date. One in a textbook's table has none.
_A_NUMBER_CELL = re.compile(r'(?:^|[,;|│\t])[ "]*[A-Z]{0,3}-?\d[\d./-]*[ "]*(?:[,;|│\t\r]|$)'.encode())


def _column(label: str) -> Extent | None:
    def read(cell: Candidate) -> Span | None:
        is_someones = _IN_A_CELL.search(cell.value) and _A_NUMBER_CELL.search(rest_of_row(cell))
        return (cell.start, cell.end) if is_someones else None

    return read if _LABEL.search(label.encode()) else None


RULES = (
    column_rule(Entity.HEALTH, _LABELS + LABEL_ENDS, _LABELS, _column),
    Rule(
        Entity.HEALTH,
        _A_CONDITION,
        # Not `WORD`, because the first letter may have an accent, as in "Él tiene".
        Pattern(rf"{START}((?:{_SOMEONE_HAS}){_CONDITIONS})"),
        _is_about_someone,
        group=1,
        cost=6,
        extent=value_around(rf"(?:\\[nrt])?({_LISTED})"),
    ),
    Rule(Entity.HEALTH, rf"\b{_DIAGNOSIS}", Pattern(rf"\b{_DIAGNOSED}"), extent=value_around(_WHAT_WAS_DIAGNOSED)),
    Rule(
        Entity.HEALTH,
        _CODED,
        Pattern(rf"{_CODED}(?:\.\d\d?\b| {LETTER}{{4}})"),
        extent=value_around(rf"[A-TV-Z]\d\d(?:\.\d\d?\b| {_CLAUSE})"),
    ),
    # In a patient's record, whatever the field holds.
    Rule(Entity.HEALTH, _FILLED_IN, Pattern(_FILLED_IN), _is_in_a_record, extent=value_around(_FIELD_VALUE)),
)
