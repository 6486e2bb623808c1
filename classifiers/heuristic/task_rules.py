"""Weighted cues for the task, in the words of a request and the notation of `wording`. Each counts once."""

from msgspec import Struct

from classifiers.heuristic.wording import words


class Cue(Struct, frozen=True):
    task: str
    weight: float
    pattern: str


_LANGUAGE = (
    "(english|german|french|spanish|italian|dutch|polish|portuguese|russian|chinese|mandarin|cantonese|japanese|korean"
    "|arabic|hindi|turkish|swedish|norwegian|danish|finnish|greek|latin|czech|hungarian|romanian|ukrainian|hebrew|thai"
    "|vietnamese|indonesian|tagalog|swahili|farsi|persian|urdu|bengali|tamil|irish|welsh|catalan|bulgarian|croatian"
    "|(deutsch|englisch|französisch|spanisch|italienisch|niederländisch|polnisch|russisch|chinesisch|japanisch"
    "|türkisch|portugiesisch)(e[mnrs]?)?|anglais|allemand|français|espagnol|italien|néerlandais|polonais|russe|chinois|japonais"
    "|portugais|arabe|inglés|alemán|francés|español|castellano|italiano|neerlandés|holandés|polaco|ruso|chino|japonés"
    "|portugués|inglese|tedesco|francese|spagnolo|olandese|polacco|russo|cinese|giapponese|portoghese"
    "|engels|duits|frans|spaans|italiaans|nederlands|pools|chinees|japans|turks"
    "|(angiels|niemiec|francus|hiszpańs|włos|holenders|pols|rosyjs|chińs|japońs|ukraińs)k(i|u|a|ą|ie|iej|iego|im)"
    "|(engel|duit|fran|spaan|italiaan|nederland|pool)se|(anglai|françai)se|allemande|espagnole|inglesa|tedesca)"
)
_TRANSLATION = (
    Cue("translation", 3.2, words(
        "translate|translation (of|for|into|to|please)|übersetz(e|en|t|ung)?|tradui(s|re|sez|t)|traduction",
        "tradúce~|traduzca|traducir~|traducción|traduci~|tradurr~|traduzione|vertaal|vertalen|vertaling",
        "(prze)?tłumacz(yć|enie|ysz|cie)?|przełóż|przełożyć",
    )),
    Cue("translation", 2.0, words(
        "how (do|would|does|can|could|should|might|to)( (you|i|one|we|they|people|someone))? say|how to say",
        "wie sagt man|wie sage ich|comment (dit-on|dire|on dit|se dit)|cómo (se dice|digo|decir)|come (si dice|dico)",
        "hoe zeg (je|ik)|jak (się mówi|powiedzieć|(jest|będzie) po)",
    )),
    Cue("translation", 1.25, words(
        f"(in|into|to|auf|ins|en|al|(naar|in) het|po|na( język)?) ((formal|simple|brazilian|natural) )?{_LANGUAGE}"
        r"(\s?([?:.,!\"'\n]|$)| (please|bitte|for me|por favor|per favore|s'il|svp|graag|(po)?proszę))~",
        f"{_LANGUAGE} (word|phrase|term|expression|equivalent|version|translation|for)|(from|aus dem|du|del"
        f"|dal) {_LANGUAGE}",
    )),
    Cue("translation", 0.5, words(_LANGUAGE)),
    Cue("translation", 0.6, words(
        "(people|they|speakers?|locals|germans|italians|spaniards|russians) (say|call)|(way|how) to (ask|tell|greet)",
    )),
    Cue("translation", 0.9, words(
        "(speaks?|reads?|understands?|spricht|versteht|parle|comprend|habla|entiende|parla|capisce|spreekt|leest|zna"
        "|mówi) (only|nur|solo|alleen|tylko)|only (speaks|reads|understands)",
    )),
    # A sentence that opens with the language.
    Cue("translation", 1.0, (
        rf"(^\W*|[.?!]\s+)((and|und|et|y|e|en|a) )?((in|into|auf|ins|en|al|in het|po) )?{_LANGUAGE}"
        r"(\s?[:?]|,? (please|bitte|graag|poproszę|cómo|come))"
    )),
    # The language of the answer is no request to translate.
    Cue("translation", -1.5, words(
        f"((answer|respond|reply|speak|talk|fluent|degree|essay|poem|story)( to me| only)? in|antworte auf|réponds en"
        f"|responde en"
        f"|rispondi in|antwoord in het|odpowi~ po|learn(ing)?|study(ing)?) {_LANGUAGE}",
    )),
    Cue("translation", 0.85, words(
        "say|said|means?|meaning|word for|phrase|spell|pronounce|heißt|bedeutet|sagen|veut dire|signifie|dire|decir",
        "significa|vuol dire|betekent|zeggen|znaczy|oznacza|render|put (this|it|that)|locali[sz]e",
        "(convert|turn|rewrite|change|need|write) (this|it|that|these|the following)",
    )),
)  # fmt: skip

_SUMMARIZATION = (
    Cue("summarization", 3.3, words(
        "summari[sz](e|ing|ation)|summary|summaries|summerize|sum (it |this |that |them )?up|tl;?dr|recap|synopsis"
        "|gist",
        "condense|zusammenfass~|zusammenzufassen|kurzfassung|résum(er|ez)|resum(e|a) (el|est[aeo]s?|l[aeo]s?|ce(t|tte"
        "|ci|s)?|en|brevemente)",
        r"r[\x{c9}\x{e9}]sume|(un|le|bref|court) résumé|resumen|resumir~|resúme(me|lo|la)~|synthé(se|tise~)"
        "|sinteti(za|zza)~",
        "riassum~|riassunto|sintesi|una síntesis|inhaltsangabe|samenvat~|samen te vatten|stre(ść|szcz)~|podsum~",
    )),
    Cue("summarization", 2.0, words(
        "(main|key|major|central|important|essential) (points?|takeaways?|ideas?|findings|message|arguments?)",
        "takeaways|boil (it |this |that )?down|shorten|make (it|this) shorter|short(er)? version|nutshell|abridge~"
        "|rundown",
        "(cut|trim) (it |this )?down|(write|draft) an? (abstract|headline|digest)|highlights (of|from)|catch me up",
        "what('s| is) (this|the) (text|article|passage|paper|email|thread|document|story|paragraph) about|too long",
        "kernaussage~|das wichtigste|wichtigsten (punkte|aussagen)|kürze|worum geht es|points (clés|principaux"
        "|essentiels)",
        "l'essentiel|idées? principales?|raccourci(s|r)|(puntos|ideas?) (clave|principal~)|acorta|de qué trata",
        "punti (chiave|principali|salienti)|accorcia|di cosa parla|hoofdpunten|kernpunten|belangrijkste punten",
        "inkorten|waar gaat (dit|deze)|(najważniejsze|główne|kluczowe) (punkty|wnioski|informacje|myśli|tezy)|skróć",
    )),
    Cue("summarization", 0.9, words(
        r"(in|into|to|en|w) (a |just |about |under )?(one|two|three|few|single|\d+|einem|zwei|drei|une|deux|trois|una"
        r"|dos|tres|due|tre|één|twee|drie|jednym|dwóch|trzech) (short )?(sentence|line|bullet|word|paragraph|satz|sätz"
        "|phrase|fras|oraci|zin|zdani)~",
        "(short|quick) (bullet~|list|description|account|bio~)|bullet points|outline|abstract|digest|recap~|samengevat",
        "brief(ly)?|overview|concise(ly)?|in short|own words|kurz|en bref|brièvement|breve(mente)?|kort|krótko"
        "|w skrócie",
    )),
)  # fmt: skip

_MATERIAL = (
    "(text|passage|paragraph|article|document|e-?mail|message|excerpt|sentence|invoice|receipt|contract|transcript"
    "|review|report|table|snippet|description|context|log|notes|letter)s?"
)
_EXTRACTION = (
    Cue("extraction", 3.1, words(
        "extract(ing)?|pull out|pick out|named entit~|extrahier~|herausziehen|heraussuchen|extrai(s|re|ez)|extrayez",
        "extrae~|extraiga|estra(i|rre|e)~|extraheer|extraheren|wyodrębni~|wyciągnij|wyekstrahuj|wyłuskaj",
    )),
    Cue("extraction", -2.5, words(
        "(vanilla|almond|plant|yeast|tea|seed) extract|extract (an? |the )?(zip|tar|rar|archive|tooth|oil|juice|dna"
        "|method)",
        "how (do|does|can|to|is|are)( [a-z]+)? extract~",
    )),
    Cue("extraction", 1.2, words(
        f"(from|in|on|to|per|using|given) (this|these|(the|a) (following|above|below|given|provided|attached"
        f"|reference))( reference)? {_MATERIAL}",
        f"(from|based on|according to|as per|using|given|in) the {_MATERIAL}|{_MATERIAL} (below|above)|from (this"
        f"|the following)|(given|above|provided) {_MATERIAL}",
        "(aus|in) (diese[mr]|de[mr] folgenden|folgende[mr])|(aus dem|im|laut) text|(de|dans) (ce|cet|cette) (texte"
        "|e-?mail"
        "|message|document|facture|phrase|article|contrat)|(du|dans le) texte|(de|en) est[ea] (texto|correo|mensaje"
        "|factura"
        "|documento|frase|contrato)|(del|en el) (siguiente|texto)|(da|in) quest[oa] (testo|e-?mail|messaggio|fattura"
        "|frase"
        "|documento)|(dal|nel) (seguente|testo)|(uit|in) (deze|dit|de volgende|onderstaande) (tekst|e-?mail|bericht"
        "|factuur"
        "|zin)|(z|w) (tego|tej|tym|poniższ~) (tekstu|tekście|wiadomości|faktur~|e?-?mail~|zdani~)|z tekstu",
    )),
    Cue("extraction", 0.9, words(
        "list|identify|find (all|every|the)|pull|grab|parse|(get|give me|return) (all|the|just|only)|fill (in|out)",
        "liste~|nenne|finde|such(e)? alle|relève|identifi~|trouve|lista|enumera|encuentra|saca|elenca|trova|individua",
        "haal|noem|vind|wypisz|wymień|znajdź|podaj",
    )),
    Cue("extraction", 0.9, words(
        "mentioned|listed|named in|appear(s|ing)? in|erwähnt~|genannt~|vorkommen~|mentionné~|cité(e?s)|mencion~",
        "menzionat~|citat[ie]|genoemd~|wymienion~|wspomnian~",
    )),
    Cue("extraction", 0.8, words(
        "(as|in|into|to|als|en|como|come|jako) (an? )?(json|csv|table|tabelle|tableau|tabla|tabella|tabel)",
        "(comma|semicolon)[\\s-]separated|separated by|key[\\s-]value|the format|fields",
    )),
    Cue("extraction", 0.6, words(
        "names|dates|entities|addresses|(phone|invoice|order) numbers?|amounts|keywords|prices|locations|action items",
        "namen|adressen|beträge|noms|adresses|montants|nombres|fechas|direcciones|nomi|indirizzi|importi|datums"
        "|bedragen",
        "nazwiska|imiona|daty|adresy|kwoty",
    )),
)  # fmt: skip

_CODE = (
    Cue("code", 2.2, words(
        r"python\d?|javascript|typescript|golang|kotlin|php|sql|mysql|postgres~|sqlite|html|css|powershell|haskell"
        r"|c\+\+|c#",
        r"node\.?js|next\.?js|vue(\.?js|\s?3)|jquery|django|fastapi|numpy|pytorch|tensorflow|matplotlib|dataframe"
        r"|regexp?",
        r"docker~|kubernetes|kubectl|terraform|nginx|npm|webpack|pytest|graphql|vba|matlab|\.net|laravel|tailwind|linq",
        "git (rebase|merge|commit|push|pull|branch|repo~)|(bash|shell)[\\s-]?s[ck]r[iy]pt|spring boot"
        "|regular expression",
        "unit[\\s-]?tests?|stack\\s?trace|segfault|segmentation fault|pull request|refa[ck]tor~|pythonie|codebase"
        "|leetcode",
        "(in|en|using|with|w) (java|rust|ruby|swift|bash|perl|scala|lua|react|pandas|c|r)|use(effect|state)",
    )),
    Cue("code", 1.6, words(
        r"(to|into|nach|naar) (python|java|javascript|typescript|rust|kotlin|c\+\+|c#|sql|php|golang|swift)",
        "(function|script|method|regex|program|query) (to|that|which)",
    )),
    Cue("code", 1.7, words(
        "(write|create|implement|build|generate|make|need|complete|fix|schreib~|erstell~|écri~|crée|escrib~|crea|scrivi"
        "|schrijf|maak|napisz) ((me|mir|moi|mi|a|an|the|this|my|some|following|simple|recursive|eine?n?|une?|una|uno"
        "|een) )*"
        "(fun[ckz][tci]~|program(m|me|ma|a)?|code|código|codice|kod|method|class|klasse|classe|query|algorit~|api|cli"
        "|tests)",
    )),
    Cue("code", 0.9, words(
        "code|coding|código|codice|kod(u|zie)?|functions?|funktion|fonction|función|funzione|functie|funkcj~"
        "|s[ck]r[iy]pt",
        "programming|programmier~|implement~|algorit[hm]+[aeos]?",
    )),
    Cue("code", 1.2, words(
        "linked list|binary (tree|search)|hash (map|table)|command line|memory leak|race condition|big[\\s-]o"
        "|primary key",
        "time complexity|data structures?|garbage collect~|design patterns?|(for|while|event) loop|base de (données"
        "|datos)",
        "(tests?|build|ci) (is |are )?(fail|pass)~|(login|settings) (page|form)|dark mode|fix (the|this|my)|one-liner",
    )),
    Cue("code", 0.8, words(
        "add an?|bump|(doesn't|does not|isn't|not|won't) (work|run|build|render|load)~",
        "funktioniert nicht|ne (marche|fonctionne) pas|no funciona|non funziona|werkt niet|nie działa",
    )),
)  # fmt: skip

_REASONING = (
    Cue("reasoning", 2.2, words(
        "prove|proof (that|of the|by)|show that|solve for|theorem|riddle|(logic(al)?|this) puzzle|brain\\s?teaser"
        "|syllogism",
        "deduce|(the|an?) (integral|derivative) of|eigen(value|vector)s?|(what is|what's|find) the probability"
        "|irrational",
        "(next|missing) (number|term)|comes next|(logically|necessarily) (follows?|true)|(can|does) (we conclude"
        "|it follow)",
        "must be true|beweise|zeige,? dass|(logik)?rätsel|wahrscheinlichkeit|ableitung|(dé)?montre[rz]? que"
        "|prouve[rz]?|énigme",
        "probabilit(é|à)|dérivée|demuestra|demostrar|acertijo|probabilidad|derivada|dimostra~|indovinello|derivata",
        "bewijs dat|raadsel|de kans dat|afgeleide|udowodnij|wykaż|zagadk~|prawdopodobieństwo|pochodn~",
    )),
    Cue("reasoning", 1.2, words(
        "solve|calculate|compute|simplify|derive|work out|factori[sz]e|evaluate|find the|berechne~|löse~|rechne"
        "|calcul[ae]~",
        "résou~|resuelve|halla|risolvi|calcola|bereken|los op|oblicz|rozwiąż|policz",
    )),
    Cue("reasoning", 1.0, words(
        "step[\\s-]by[\\s-]step|your (reasoning|work)|think (carefully|through|it through)|reason (about|through)"
        "|logic(al(ly)?)?",
        "schritt für schritt|étape par étape|paso a paso|passo (dopo |a )?passo|stap voor stap|krok po kroku"
        "|logi[scq]~",
    )),
    Cue("reasoning", 0.9, words(
        "how (many|much|long|far|old|fast)|what (percent~|fraction|time|day)|wie\\s?viel~|wie (lange|alt|weit"
        "|schnell)|combien",
        "quel âge|cuánt[oa]s?|quant[oiea]|hoeveel|hoe (lang|oud|ver|snel)|il[eu]|jak długo",
    )),
    # A question for a quantity that follows its premises.
    Cue("reasoning", 0.8, (
        r"[.,]\s+¿?(how (many|much|long|far|old)|wie\s?viel|wie (lange|alt)|combien|cuánt|quant[oiea] |hoeveel"
        "|hoe (lang|oud)|il[eu] )"
    )),
    Cue("reasoning", 0.9, words(
        "per (annum|hour|day|week|minute)|(least|greatest|smallest|largest) (possible|number)|(product|value|cost) of",
        "(chances?|odds) (of|that)|(one|a|two)[\\s-](third|quarter|fifth)s?|years (old|ago)|what comes"
        "|at the same time",
    )),
    Cue("reasoning", 0.7, words(
        "twice|half|times (as|more|the)|(more|less|fewer|older|younger|taller|shorter|faster|heavier) than|each|per"
        "|remaining",
        "left|in total|total|altogether|doppelt|hälfte|insgesamt|übrig|pro|jede[rs]?|chaque|chacun~|moitié|reste~"
        "|fois|cada",
        "doble|mitad|quedan?|ogni|ciascun~|doppio|metà|totale|rimang~|elke?|helft|totaal|keer|każd~|razy|połow~"
        "|łącznie|zosta(ł|n)~",
    )),
    Cue("reasoning", 0.8, words(
        "puzzle|paradox|conclu(de|sion)|infer|premises?|implies|valid|contradict~|statements?|therefore|exactly one",
        "at least one|minimum number|which of the following|true or false|in (what|which) order|how many ways"
        "|related to",
        "folgt|schlussfolger~|conclure|déduire|concluir|deducir|concludere|dedurre|volgt|conclu[dt]eren|wynika|wniosek",
    )),
    Cue("reasoning", 1.1, words(
        "(always|only) (lies?|tells? the truth)|liars?|knaves?|who is (lying|telling the truth|the (tall|short|old"
        "|young)est)",
        "(sits?|sitting|stands?) (next to|between|to the (left|right))|(to the (left|right) of)|if all|all [a-z]+ are"
        "|some [a-z]+ are",
        "no [a-z]+ (is|are)|(tall|old|young|short|fast|heavi)er than|lügt|(älter|größer|jünger) als|alle [a-z]+ sind",
        "ment toujours|plus (grande?|âgée?|jeune) que|tous les [a-z]+ sont|miente|más (alt[oa]|joven) que|mayor que",
        "todos los [a-z]+ son|mente sempre|più (alt|vecchi)[oa] di|liegt altijd|(ouder|langer) dan|kłamie|(starsz"
        "|wyższ)[ya] (od|niż)",
    )),
)  # fmt: skip

_CHAT = (
    Cue("chat", 1.6, words(
        "poem|haiku|sonnet|limerick|lyrics|joke|(a|short|bedtime) story|essay|cover letter|blog post|slogan|tweet"
        "|recipe",
        "itinerary|role-?play|brainstorm|(write|draft) (me )?an? (e-?mail|letter|song|speech)|gedicht|witz|rezept"
        "|poème|blague",
        "recette|poema|chiste|receta|poesia|barzelletta|ricetta|grap|recept|wiersz|dowcip|przepis",
    )),
    Cue("chat", 0.7, words(
        "recommend~|suggest~|advice|tips|ideas|should i|best|favou?rite|history of|who (is|was|won)|learn(ing)?"
        "|vacation|trip",
        "empfiehl~|empfehl~|tipps|conseil~|recomienda~|consejos?|consigli~|advies|poleć|polecasz|porad~",
    )),
)  # fmt: skip

CUES = (*_TRANSLATION, *_SUMMARIZATION, *_EXTRACTION, *_CODE, *_REASONING, *_CHAT)

# Short turns that lean on the one before.
FOLLOW_UP = (
    r"^\W*(and|but|also|now|then|ok(ay)?|yes|yeah|yep|no|nope|sure|please|why\W*$|und|aber|jetzt|ja|nein|et|mais"
    r"|maintenant|oui"
    r"|non|y|pero|ahora|sí|e|ma|ora|en|maar|nu|nee|i teraz|ale|teraz|tak|nie|(what|how) about)(\W|$)|"
) + words(
    "it|that|this|these|those|them|same|again|continue|go (on|ahead)|proceed|more|another|shorter|longer|instead"
    "|still|next",
    "das|nochmal|weiter|kürzer|ça|cela|encore|pareil|eso|esto|otra vez|continúa|sigue|questo|ancora|dat|dit|opnieuw",
    "verder|nog|jeszcze|dalej|kontynuuj|to samo",
)
