"""The jargon of programming and of mathematics. Every different term adds its weight, so two weak ones decide."""

import unicodedata

_CODE_ONLY = """
ajax angularjs ansible argparse arraylist asyncio awk axios babel backend bigquery bitwise blazor clojure cmake cors
cpp cron cronjob csharp css3 cuda cypress deserialize deserialization devops dotnet dplyr elasticsearch eslint
foreach frontend gcc gdb getter ggplot ggplot2 gitignore gitlab goroutine goroutines gradle grep grpc hashmap html5
htaccess initializer instantiate intellij iterable iterator jdbc jdk jsx junit jupyter jvm jwt keras kwargs langchain
linter linting localhost lodash makefile malloc memoization mergesort microservice microservices middleware mongodb
mongoose mutex mypy namespace nestjs nuget nullable nuxt oauth oauth2 oop opencv opengl orm polymorphism prisma pydantic
pygame pyspark quicksort rabbitmq reactjs readme redis redux runtime scikit scipy sdk selenium serializer sklearn
sqlalchemy stderr stdin stdout struct subclass subprocess subquery substring sudo svelte swiftui symfony systemd tkinter
tuple tuples typedef unittest unittests venv verilog virtualenv vite vscode webhook websocket websockets xcode xpath
quellcode quelltext kompilieren kompiliert debuggen compilateur compiler déboguer compilador compilatore kompilator
broncode
"""
_CODE = """
abstract algorithm android angular api apis app argument arguments arduino array arrays assert async attribute auth
authentication await aws azure bash binary boolean bootstrap branch browser buffer bug bugs build button byte bytes
cache callback cargo checkbox ci class classes cli client closure cluster column columns command commit commits compile
compiles component components config configure console constructor container controller cookie crash crashes csv
cursor dart database dataset debug debugging decorator delete dependencies dependency deploy deployment deprecated dict
dictionary directory div dom dropdown duplicates element elements encoding endpoint endpoints enum env error errors
event excel exception exceptions execute failing file filename files firebase flag flask float flutter folder framework
git github handler hash header heap helm hook http https ide import index inheritance input install instance int
interface ios iterate java join js json kafka kernel lambda layout library linux log logging login logs loop loops lua
macro maven merge method methods migration mock modal module modules navbar nested node null object objects output
overflow override package pandas parameter parameters parse parser parsing perl pip pipeline plugin pointer pointers
query queries queue rails react rebase recursion recursive redirect rename render rendering repo repository request
response responsive return returns revert router row rows ruby rust scala schema scrape scraper sed server session
shell sidebar socket sort sorted spark ssh ssl stack static string strings swift syntax table terminal test tests thread
threads throws timeout timestamp toggle token ts ubuntu ui undefined unity url validate validation variable variables
vector vim widget wordpress xml yaml yarn
abfrage abhängigkeiten ausgabe datei dateien datenbank fehler fehlermeldung klasse makro methode objekt programm
schleife schnittstelle sortieren spalte tabelle variablen verzeichnis zeichenkette zeile zeilen
bibliothèque boucle bogue chaîne classe coder colonne données erreur fichier fichiers méthode objet pointeur requête
répertoire serveur tableau trier
archivo archivos arreglo bucle cadena clase columna compila consulta depurar excepción fichero librería método objeto
ordenar petición programar puntero servidor tabla
cartella ciclo eccezione errore libreria metodo oggetto ordinare puntatore stringa tabella variabile
bestand bestanden foutmelding kolom lus sorteren tabel variabele
baza bazie bazy błąd klasa klasę metoda metodę obiekt pętla pętli pętlę plik pliku posortować serwer tabeli tablica
tablicy tablicę wskaźnik wyjątek zapytanie zapytania zmienna zmiennej
breakpoint buffers bundler constructors coroutine cpu crashing debugger deadlock fetch frontends gui hardcoded inherit
initialize latency localstorage lookup multithreading navbar onclick params payload pod pods prod proxy rollback schemas
scrollbar staging stylesheet tooltip transaction upload viewport
anwendung aufruf ausnahme bibliothek datenbanken parametern rekursion rückgabewert skripte zeiger
appli compilation dépôt déploiement dépendances récursive tableaux
dependencias despliegue excepciones funciones programa recursiva repositorio tablas
dipendenze funzioni programma ricorsiva tabelle
aanroep applicatie functies recursieve uitzondering
aplikacji biblioteka błędu funkcji kompilacji plików rekurencja repozytorium serwera wyjątku
"""
_MATHS_ONLY = """
antiderivative coprime cosine determinant diophantine divisible divisors factorial gcd hcf hypotenuse isosceles lcm
logarithm parallelogram permutations polynomial quadratic rhombus sudoku tautology trapezoid
teilbar stammfunktion polynom polynôme polinomio divisibile deelbaar podzielna wielomian całka całkę
"""
_MATHS = """
angle angles arithmetic area average balls cards chance circle circumference coefficient coin coins combinations
consecutive converge converges cos cube decimal denominator derivative deviation diagonal diameter dice differentiate
digit digits discount distance divide divided equal equals equation equations exponent factor factors fraction
fractions geometric inequality infinite integer integers integral integrate interest km kmph limit ln marbles matrix
median modulo mph multiple multiplied multiply numbers numerator odds percent percentage perimeter prime primes
probability profit proportion radius random randomly ratio rectangle remainder roots sequence sin slope speed sphere
sqrt square squared subtract sum tangent triangle variance vertices volume weighs
bestimme bruch dreieck dreiecks drittel durchschnitt fläche geschwindigkeit gleichung primzahl prozent summe umfang
winkel wurzel würfel zahl zahlen
aire entier entiers équation intégrale moyenne périmètre pourcentage racine somme tiers vitesse
dados descuento ecuación entero números perímetro porcentaje promedio raíz suma tercio triángulo velocidad
dadi equazione integrale numeri percentuale radice sconto somma terzo triangolo velocità
breuk dobbelsteen driehoek gemiddelde getal getallen kans korting omtrek oppervlakte priemgetal procent snelheid
vergelijking wortel
kostką liczb liczba liczby obwód pierwiastek prędkość równanie równania średnia trójkąt trójkąta ułamek
assumption clues deduction fallacy fewest guarantee guilty inference knights labelled lying premise suspects truthful
weighings
aussage aussagen folgern hinweise lügner mindestens prämisse schlussfolgerung widerspruch
affirmation coupable déduction menteur prémisse raisonnement sophisme
afirmación culpable deduce falacia mentiroso pistas premisa razonamiento
affermazione bugiardo colpevole indizi premessa ragionamento
aanwijzingen bewering dader leugenaar redenering tegenspraak
kłamca przesłanka rozumowanie sprzeczność wskazówki
"""
# Several of these together are the stuff of a syllogism or an ordering puzzle.
_LOGIC = """
all some no none every either neither nobody therefore must exactly
alle einige manche kein keine keiner entweder weder genau
tous toutes certains certaines aucun aucune soit donc exactement
todos todas algunos algunas ningún ninguna ninguno entonces exactamente
tutti tutte alcuni alcune nessun nessuna nessuno quindi esattamente
sommige geen iedere niemand dus precies
wszystkie wszyscy niektóre niektórzy żaden żadna albo zatem dokładnie
"""


def _spellings(terms: str) -> list[bytes]:
    """With and without accents."""
    return (
        terms.encode().split() + unicodedata.normalize("NFD", terms.replace("ł", "l")).encode("ascii", "ignore").split()
    )


TERMS = {
    term: (task, weight)
    for task, weight, terms in (
        ("code", 0.85, _CODE),
        ("code", 1.7, _CODE_ONLY),
        ("reasoning", 0.35, _LOGIC),
        ("reasoning", 0.7, _MATHS),
        ("reasoning", 1.7, _MATHS_ONLY),
    )
    for term in _spellings(terms)
}

NUMBER_WORDS = frozenset(
    _spellings(
        "two three four five six seven eight nine ten twelve fifteen twenty thirty forty fifty hundred dozen zwei drei "
        "vier fünf sechs sieben neun zehn zwölf deux trois quatre cinq huit dix douze dos tres cuatro cinco seis siete "
        "ocho nueve diez doce tre quattro cinque sette dieci dodici twee drie vijf zes zeven negen tien twaalf dwa "
        "dwie dwóch trzy trzech cztery pięć sześć siedem osiem dziewięć dziesięć"
    )
)
