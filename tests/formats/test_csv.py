"""CSV as people save it, cut at any point."""

import csv
import datetime as dt
import io
import math
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import shoal
from shoal.formats import Piece
from shoal.formats.csv.dialect import Dialect
from shoal.formats.csv.reader import CsvReader
from shoal.formats.csv.rows import CsvRows
from shoal.formats.csv.spellings import declared
from shoal.formats.csv.survey import CsvSurvey
from shoal.formats.files import BadRecord
from shoal.formats.key_folders import KeyFolders
from shoal.formats.tables import TableReader
from shoal.runtime.bad_records import sift
from shoal.storage.paths import list_inputs
from tests.formats.reading import read


def read_csv(pieces, types=None, **dialect):
    named, default = (types, None) if isinstance(types, dict) else ({}, types)
    survey = CsvSurvey(CsvRows(dialect=Dialect(**dialect)), named, default, None)
    reader = survey.decide(read(survey, pieces))
    return read(TableReader.of(reader, reader.schema, KeyFolders()), pieces)


FIELD = st.sampled_from(["a", '5" disk', 'x""', '"a\nb"', '"\n"', '",\n,"', '"""\r\n"""', '"q"r"s'])


# Unless `footer` is 0, the last ten lines go with the piece before them, wherever the cut is.
@given(st.lists(st.tuples(FIELD, FIELD).map(",".join), min_size=1, max_size=3), st.integers(0, 11))
def test_csv_at_any_cut_is_what_one_sequential_reader_gives(cut, rows, below):
    text = "\n".join(["one,two", *rows, *["x,y"] * below])
    expected = list(csv.DictReader(io.StringIO(text, newline="")))
    # By default, text after a closing quote is refused.
    given = {"delimiter": ",", "quotes": True if '"q"r' in text else None}
    for pieces in cut(text.encode()):
        for footer in (None, 0):
            assert read_csv(pieces, str, header=1, footer=footer, **given) == expected


CLEAN = [
    {"code": "00123", "price": 1234.5, "day": dt.date(2024, 1, 31), "ok": True},
    {"code": "7", "price": None, "day": dt.date(2024, 2, 1), "ok": False},
]
SAVED = [
    "code,price,day,ok\n00123,1234.5,2024-01-31,true\n7,,2024-02-01,false\n",
    "\ufeffcode;price;day;ok\r\n00123;1.234,5;31.01.2024;TRUE\r\n;;;\r\n7;;01.02.2024;FALSE\r\n",
    "All sales\n\ncode\tprice\tday\tok\n00123\t1,234.5\t1/31/2024\tTrue\n7\tN/A\t2/1/2024\tFalse",
    "Sales,,,\ncode, price, day, ok\n00123, 1234.5, 2024-01-31, true\n \n7, , 2024-02-01, false\n",
    "code,price,day,ok\n00123,1234.5,2024-01-31,true\ncode,price,day,ok\n7,,2024-02-01,false\n",
    "code,price,day,ok\r00123,1234.5,2024-01-31,true\r , ,\t, \r7,?,2024-02-01,false\r ,,,",
]


@pytest.mark.parametrize("text", SAVED)
def test_csv_as_people_save_it(cut, text):
    for pieces in cut(text.encode())[::9]:
        assert read_csv(pieces) == read_csv(pieces, footer=0) == CLEAN


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,day\nx,01/02/2024\n", "'01/02/2024', can be read in two ways.*%d/%m/%Y"),
        ("a,n\nx,about 1.5\ny,2\n", "line 2: 'about 1.5' is unlike"),
        ("a,n\nw,1.5\nx,oops\ny,2\nz,3\n", "line 3: 'oops' is unlike"),
        ("a,n\nx,2\ny,1.5-\n", "line 3: '1.5-' is unlike"),
        ("a;n\nw;3\nx;1.234\n", "'1.234', can be read in two ways.*decimal="),
        ("ann,2019,2020\nbob,2001,2007\n", "line 1 looks like data"),
        ("ann,2024-01,2024-02\nbob,2023-05,2024-01\n", "line 1 looks like data"),
        ("1,x\n2,y\n", "line 1 looks like data"),
        ("a,b\n1,2\n3,4\n5\n", "line 4: it has 1 fields"),
        ('a,b\n1,2\n3,"open\n4,5\n', "line 3: a quote opens"),
        ("id,name,n\n1,x,2\nTotal,,2\n", "a row of totals"),
        ("name,n\nx,1.5\ny,2\nTotal,3.5\n,\n", "line 4 looks like a row of totals.*footer='auto'"),
        ("name,n\nx,$1.50\ny,$2\nTotal,$3.50\n", "line 4 looks like a row of totals"),
        ("name,n\nx,1\ny,2\nAverage,1.5\n", "line 4 looks like a row of totals"),
        ("name,n\nx,1\ny,2\n,3\n", "line 4 looks like a row of totals"),
        ("n,name\n1,x\n2,y\nSource: our shop,\n", "line 4 looks like .* a note"),
        ("t,mass\ns,kg\n1,2.5\n", "line 2 has words above numbers.*subheader='auto'"),
        ("name,mass\n,[kg]\nx,2.5\ny,3\n", "line 2 has words above numbers"),
        ("a,n\nx,1\ny,#DIV/0!\nz,2\n", "line 3: '#DIV/0!' is unlike .*'n': int"),
        pytest.param("n,m\n" + "1,2\n" * 100 + "oops,3\n", "line 102: 'oops'", id="a rare word"),
        pytest.param("n,m\n" + "1,2\n" * 100 + "12 kg,3\n", "line 102: '12 kg'", id="a unit"),
        ("ann,paris\nbob,rome\ncy,paris\n", "'paris' is also a value of that column"),
        ("ann,ann@example.com\nbob,bob@example.com\n", "line 1 looks like data"),
        ("home,https://example.com/\nabout,https://example.com/a\n", "line 1 looks like data"),
        ("ann,3 May 2020\nbob,14 June 2021\n", "line 1 looks like data"),
        ("name,cost\n-,EUR\nx,2\ny,3\n", "line 2 has words above numbers"),
        ("name,mass\nwhat,(kg)\nx,2\ny,3\n", "line 2 has words above numbers"),
        ("name,n\nx,-1\ny,0\nz,-5\nAverage,-2\n", "line 5 looks like a row of totals"),
        ("a,unit,n\nx,EUR,1\ny,EUR,2\nTotal,EUR,3\n", "line 4 looks like a row of totals"),
        pytest.param("a,n\n" + "x,-1\n" * 20_000 + "Total,-20000\n", "of totals", id="far down"),
        ("a,b,c\n1,2,3\n4,5\n", "line 3: it has 2 fields.*ragged=True"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3: it has 2 fields"),
        ("id,name,age\n1,ann,30\n2,41\n3,52\n", "line 3: it has 2 fields"),
        ("id,text,n\n1,broken\nline,5\n2,whole,6\n", "line 2: it has 2 fields"),
        ("a,b,c\n1,2\n3,4\n", "line 2: it has 2 fields"),
        ("a,b\n1,2\n3,4,\n", "line 3: it has 3 fields"),
        ("name,note,town\nbob,good but\nlate,Rome\ncy,ok,Bern\n", "line 2: it has 2 fields"),
        ("Report,Sales\nBy,Ann\nitem,n,price\na,1,2\n", "line 1 or line 3 could be the header"),
        ("app,v\nx,1.9\ny,1.10\n", "both 1.9 and 1.10, so it may hold versions"),
        ("sample,mass\nID,kg\nx,1\ny,2\nz,3\n", "line 2 has words above numbers"),
        ("rain\n0.5\n0.1\nND\n0.0\n1.2\n", "line 4: 'ND' is unlike"),
        ("lead\n1.5\n<0.5\n", "line 3: '<0.5' is unlike"),
        ("mass\n0.5\n0.1\n1O.5\n0.0\n1.2\n", "line 4: '1O.5' is unlike"),
        ("mass\n0.5\n0.1\nTRUE\n0.0\n1.2\n", "line 4: 'TRUE' is unlike"),
        ("cost\n$1\n$3\n12%\n", "line 4: '12%' is unlike"),
        ("cost\n$1.50\n$3\nFree\n$2\n$4\n", "line 4: 'Free' is unlike .*'cost': float"),
        ("a\tcost\nx\t950 €\ny\t1,859 €\n", "can be read in two ways.*decimal="),
        ("a,cost\nx,950 €\ny,1.200 €\n", "can be read in two ways.*decimal="),
        ("a,n\nx, $7.00 \ny,($5.00)\nz,-$1\nTotal, $1.00 \n", "line 5 looks like a row of totals"),
        ("a,b,n,unit\nx,N,33.3,pct\ny,S,66.6,pct\nTotal,,100,pct\n", "line 4 looks like .* totals"),
        ("a,b,n\nx,N,1\ny,S,2\nReport Total,,3\n", "line 4 looks like a row of totals"),
        ("a,b,n\nx,N,1\ny,S,2\nAll,,3\n", "line 4 looks like a row of totals"),
        ("a,b,n\nx,N,1\ny,S,2\nSource: our shop,,\n", "line 4 looks like .* a note"),
        ("a,b,n\nTotal,,3\nx,N,1\ny,S,2\n", "line 2 looks like a row of totals.*subheader='auto'"),
        pytest.param("a,b,n\n" + "N,x,1\nN Total,,1\n" * 4, "subtotals above it", id="subtotals"),
        pytest.param("a,n,c\n" + "x,1,USD\n" * 20_000 + ",20000,USD\n", "totals", id="no label"),
        ("firm,n\nShell,3\nBP,2\nTotal,4\n", "line 4 looks like a row of totals"),
        ("a,n\nx,1.5\ny,2.5\nGesamtergebnis,2\n", "line 4 looks like a row of totals"),
        ("a,n\nx,1\ny,2\nz,6\nMean,3\nSD,2.6\n", "line 5 looks like a row of totals"),
        ("a,n\nx,1\ny,2\n,\nSource: us,\nNote: a draft,\n", "line 5 looks like .* a note"),
        ("Report,Sales\nBy,Ann\n\na,n\nx,1\ny,2\nz,3\n", "line 1 or line 4 could be the header"),
        ("a\tn\nw\t1.5\nx\t2.5\ny\t3,50\n", "line 4: '3,50' is unlike"),
        ("n\n1.5\n2.5\n3..50\n4.5\n", "line 4: '3..50' is unlike"),
        ("Film genres\nAction|Comedy\nDrama|War\n", "a title or the header.*delimiter="),
        ("a,n\nx,1\ny,2\n\nteam,points\nz,3\n", "line 1 or line 5 could be the header"),
        ('a,n\r"x\ny",1\rz,2\rTotal,3\r', "looks like a row of totals"),
        ("goals\n+12\n-3\n", r"line 2: '\+12' is unlike .*'goals': int"),
        pytest.param("n\n" + "off\n" * 30 + "1.5\n" * 20_000, "line 2: 'off'", id="words first"),
        ('n\tt\n1\t"Best day\n2\tx\n3\tsaid "wow"\n', "line 2: a field goes on.*quotes=False"),
        ('n,t\n1,x\n2,"Low" live\n', "line 3: a field goes on after its closing quote"),
        ('n,t\n1,5" disk\n2,"a \\"b\\" c"\n', "line 3: a quote is escaped.*quotes='escaped'"),
        ('word\ttag\n"\tP\nhi\tN\n"\tP\n', "line 2: a quote joins lines.*quotes=False"),
        ('n,shop,m\n1,x,1\n2,",2\n3,",3\n', "line 3: a quote joins lines"),
        ('who,picks\nx,2\ny,"1,3"\n', "'1,3', which may be lists; pass decimal=','"),
        ("day\n3/14/2024\n3/15/24\n", "line 3: '3/15/24' is no date, or not spelled like"),
        ("day\n2024-02-28\n2024-02-30\n", "line 3: '2024-02-30' is no date"),
        ("day\n14/03/2024\n03/14/2024\n", "line 3: '03/14/2024' is no date, or not spelled"),
        ("born\n14/03/55\n", "'14/03/55', whose years have two digits"),
        ("day\n24/03/14\n24/03/15\n", "whose years have two digits"),
        ("a;day\nx;14.03.24\n", "two digits.*'%d.%m.%y'"),
        ("Contacts, March\n\nname,town\nx,y\n", "line 1 or line 3 could be the header"),
        (",,Staff,\nWho,Team,Town,Role\nw,x,y,z\n", "line 1 or line 2 could be the header"),
        ("Account:,Main,\nFor:,May,\nDay,Text,Sum\n1,x,2\n", "line 1 or line 3 could be"),
        ("Sales, March\nitem,n\nx,1\ny,2\nz,3\n", "If it is the header, pass header=2"),
        ("A comment\nGood, but slow\nFine, thanks\n", "line 1 could be a title or the header"),
        ("t,m\nTime,Mass\ns,kg\n1,2\n3,4\n5,6\n", "line 2 begins 2 rows of words.*subheader=2"),
        pytest.param("note\n" * 30 + "a\tb\n" + "1\t2\n" * 9, "later lines.*header=", id="notes"),
        ("name,town\nx,y\nname,town\nz,y\n", "line 3: it repeats the header.*subheader='auto'"),
        ("a,n\nx,1\ny,2\nTotale,3\n", "line 4 looks like a row of totals"),
        ("a,b;c\nx,y;z\n", "could be separated by ',' or by ';'"),
        ("a,b\n1,caf\xe9\n", "line 2: byte 0xe9 is not utf-8.*encoding="),
    ],
)
def test_csv_that_is_ambiguous_or_broken_names_the_cause(cut, text, cause):
    with pytest.raises(shoal.Error, match=cause):
        read_csv(cut(text.encode("utf-8" if "€" in text else "latin-1"))[0])


@pytest.mark.parametrize(
    ("text", "options", "last"),
    [
        ('n\tt\n1\t"Best\n2\tsaid "wow"\n3\t"\n', {"quotes": False}, ['"Best', 'said "wow"', '"']),
        ('n\tt\n1\t"if x:\n\tpass"\n', {"quotes": True}, ["if x:\n\tpass"]),
        ('n,t\n1,"a, b\nc, d"\n', {}, ["a, b\nc, d"]),
        ('"n", "t"\n1, "a, ""b""\nc" \n2,  "d"\n3, e\n', {"footer": 0}, ['a, "b"\nc', "d", "e"]),
        ("1, x\n2, y\n", {"columns": ("n", "t")}, ["x", "y"]),
        ("n,t\n1, x\n2, y\n", {}, [" x", " y"]),
        ('a,price\nx,"1,50"\n', {}, [1.5]),
        ("day\n2024-03-14\n0000-00-00\n", {}, [dt.date(2024, 3, 14), None]),
        ("day\n3/14/24\n", {}, [dt.date(2024, 3, 14)]),
        ("day\n14.03.24\n", {"types": {"day": "%d.%m.%y"}}, [dt.date(2024, 3, 14)]),
        (
            "at\n3/14/2024 10:30\n3/15/2024\n",
            {},
            [dt.datetime(2024, 3, 14, 10, 30), dt.datetime(2024, 3, 15)],
        ),
        ("code\n20-45-77\n1.2.3\n", {}, ["20-45-77", "1.2.3"]),
        ("team,coach\nHull City,x\nLeeds,y\n", {}, ["x", "y"]),
        pytest.param("# a note, or two\n" * 30 + "# end\na\tn\nx\t1\n", {}, [1], id="comments"),
        ("# x,y\n1,2\n", {}, [2]),
        ("# Order\n# 1\n# 2\n", {}, ["# 1", "# 2"]),
        ("ref\n24-INV-0001\n4000-20-01\n", {}, ["24-INV-0001", "4000-20-01"]),
        ("day\n3 Sept 2024\n", {}, [dt.date(2024, 9, 3)]),
        ("jour\n14 mars 2024\n", {}, ["14 mars 2024"]),
        ("day\n15/01/24\n16/01/24\n", {}, [dt.date(2024, 1, 15), dt.date(2024, 1, 16)]),
        ("Who,Channel\nx,Email\ny,Phone\n", {}, ["Email", "Phone"]),
        ('a,Betrag\nx,"-12,99"\ny,"3,5"\n', {}, [-12.99, 3.5]),
        ("a,b\n-,-\nx,y\n", {}, ["-", "y"]),
        ("honours,n\nCum laude,9\nMagna,5\nSumma,2\n", {}, [9, 5, 2]),
        ("sep=,\nname,town\nx,y\n", {}, ["y"]),
        (" id | name \n----+------\n  1 | x\n(1 row)\n", {"footer": "auto"}, ["x"]),
        ("name,town\nx,y\nname,town\nz,w\n", {"subheader": "auto"}, ["y", "w"]),
        ("name,town\nx,y\nname,town\n", {"subheader": 0}, ["y", "town"]),
        ("0,1\n1,1\n0,1\n", {"header": 1, "subheader": 0}, [1, 1]),
        ("a,n\nx,3\ny,4\n*z,\nw,\n", {"footer": "auto"}, [3, 4, None, None]),
        ("id\n12E3\n4567\n", {}, ["12E3", "4567"]),
        ("x\n1e5\n2\n", {}, [1e5, 2.0]),
        ("ohms\n10e3\n470e3\n220\n", {}, [10e3, 470e3, 220.0]),
        ("commit\n1234e56\n7654321\n", {}, ["1234e56", "7654321"]),
        ("plant,height_m\nx,1.9\ny,1.10\n", {}, [1.9, 1.1]),
        ("age\n31\nunknown\n..\n", {}, [31, None, None]),
        ("Betrag in EUR\n1,5\n3\n-1.000,25\n", {}, [1.5, 3.0, -1000.25]),
        ("shop,day,n\nx,2024-01-02,1\ny,2024-01-03,2\nTotal Wine,2024-01-04,3\n", {}, [1, 2, 3]),
        ("ref,name,town,n\nA,x,Ulm,1\nB,y,Bonn,2\n,z,Kiel,3\n", {}, [1, 2, 3]),
        ("item,2024-01,2024-02\nnut,10,12\n", {}, [12]),
        ("firm,town,n\nShell,Lyon,3\nBP,Metz,2\nTotal,Nice,\n", {}, [3, 2, None]),
        ("rating,year,n\nGood,2024,9\nPoor,2024,1\nAverage,2024,7\n", {}, [9, 1, 7]),
        ("country,1990,2000,2010\nFR,1.5,2.5,3.5\n", {}, [3.5]),
        ("a,n\nx,1,\ny,2,\n", {}, [1, 2]),
        ("a,n,\nx,1\ny,2", {}, [1, 2]),
        ("a,n,\nx,1\n", {}, [1]),
        ("a,n\nx\ny,2\nz", {"ragged": True}, [None, 2, None]),
        ("x\n12E3\n1.5\n", {}, [12e3, 1.5]),
        ("version\n1.10\n22.04\n", {}, ["1.10", "22.04"]),
        ("price\n1.10\n1.5\n", {}, [1.1, 1.5]),
        ("x\n1.10\n1.50\n", {}, [1.1, 1.5]),
        ("x\n1.10\n1.5\n1.05\n", {}, [1.1, 1.5, 1.05]),
        ("model,map@0.5\nx,0.25\n", {}, [0.25]),
        ("ok\ntrue\nmaybe\nfalse\n", {}, ["true", "maybe", "false"]),
        ("house\n12\n12a\n14\n", {}, ["12", "12a", "14"]),
        ("size\n8\n10\nXL\n", {}, ["8", "10", "XL"]),
        ("name,room\nann,lobby\nbob,12\ncy,14\n", {}, ["lobby", "12", "14"]),
        ("word,n\nword,1\na,2\ntotal,7\n", {}, [1, 2, 7]),
        ("name,n\nx,1\ny,2\nz,\n", {}, [1, 2, None]),
        ("firm,n\nShell,3\nBP,2\nTotal,4\n", {"footer": 0}, [3, 2, 4]),
        ("a;n\nx;-12,50\ny;+2.500,00\nz;NaN\n", {}, [-12.5, 2500.0, math.nan]),
        ('a,b\nx,y\n"1 High St\nHull",\n', {"footer": "auto"}, ["y", None]),
        (
            "a,n,b\nUp,9,x\nIt,7,y\nMean Girls,4,\nBig,8,z\n",
            {"footer": "auto"},
            ["x", "y", None, "z"],
        ),
        ('a,n\nx,1\n"y\nz",2\n', {"footer": 1}, [1]),
        ('a,n\r"x\ny",1\rz,2\rTotal,3\r', {"footer": 1}, [1, 2]),
        ("item,price\nPen,1.5\nCup,2.5\nPrinted mug,\n", {}, [1.5, 2.5, None]),
        ("a,n,m\nx,1,5\ny,2,5\nSubtotal,,10\nTax,,1\nTotal,,11\n", {"footer": "auto"}, [5, 5]),
        ("volts\n+1.23456789E+00\n", {}, [1.23456789]),
        ("code\n+44\n+1\n", {}, ["+44", "+1"]),
        ("goals\n+12\n-3\n", {"types": int}, [12, -3]),
        ("a,n\nx,1\ny,2\nTotal,3\n\nNotes:,\n1. A,\n2. B,\nBy us,\n", {"footer": "auto"}, [1, 2]),
        ("a,n\nx,1\ny,2\nA note\n(2 rows)\n", {"footer": "auto"}, [1, 2]),
        ("a,n\nx,1\ny,\n", {"footer": "auto", "subheader": "auto"}, [1, None]),
        ('id,text\n1,x\n2,"a\nTotal, b"\n', {}, ["x", "a\nTotal, b"]),
        ("name,admin\nann,admin\nbob,no\n", {}, ["admin", "no"]),
        ("ip\n192.168.100.101\n10.200.100.255\n", {}, ["192.168.100.101", "10.200.100.255"]),
        ("n\n1.200.100.100\n1.999.000\n", {}, [1200100100, 1999000]),
        ("change\n+1.5\n-2\n+0.25\n", {}, [1.5, -2.0, 0.25]),
        ("phone\n+4412345\n+3312345\n", {}, ["+4412345", "+3312345"]),
        ("country,2019,2020\nFR,1.5,2.5\n", {}, [2.5]),
        ("cost\n$1\n$2\n", {}, [1, 2]),
        ('a,cost\nw,"$1,234.50"\nx,($2.00)\ny,-\nz,-$3\n', {}, [1234.5, -2.0, None, -3.0]),
        ('a,cost\nx,"£1,234"\ny,£5\n', {}, [1234, 5]),
        ("a;cost\nx;1.234,50 €\ny;-2,00 €\n", {}, [1234.5, -2.0]),
        ("cost\n$1\n$3\n€2\n", {}, ["$1", "$3", "€2"]),
        ("cost\n$1\n$3\nfree\n", {}, ["$1", "$3", "free"]),
        ("cost\n$3.459\n$5\n", {}, [3.459, 5.0]),
        ("cost\n$.99\n0\n $(2.00)\n $-  \n", {}, [0.99, 0.0, -2.0, None]),
        ("n\tcost\n40,5\t1,859\u00a0€\n", {}, [1.859]),
        ("cost\tn\n1.240,50 €\t1.200\n", {}, [1200]),
        ('a,cost\nx,₹950\ny,"₹1,00,000"\n', {}, [950, 100000]),
        ("x\n1.5\nNAN\n-INF\n", {}, [1.5, math.nan, -math.inf]),
        ("film,n\nUp,1\nThe Sum of Us,\nBig,3\n", {}, [1, None, 3]),
        (
            "sex,n\nTotal,3\nMale,1\nFemale,2\nTotal,9\nMale,4\nFemale,5\nOther,0\n",
            {},
            [3, 1, 2, 9, 4, 5, 0],
        ),
        ("level\n$\n$\n", {}, ["$", "$"]),
        ("n\n$1.5\n#DIV/0!\n2\n", {"types": {"n": float}}, [1.5, None, 2.0]),
        ("n\n(1.5)\n2.5-\n-$3\n", {"types": {"n": float}}, [-1.5, -2.5, -3.0]),
        ("n\n\u22121.5\n2\n", {}, [-1.5, 2.0]),
        ('x,n\n1.5,3\n2,"12,000"\n', {}, [3, 12000]),
        ("x\tn\n1,5\t3\n2\t12.000\n", {}, [3, 12000]),
        ("t,m\ns,kg\n1,2\n3,4\n", {"subheader": 1}, [2, 4]),
        ("t,m\ns,kg\n1,2\n", {"subheader": 0}, ["kg", "2"]),
        ("a,n\nx,1\ny,2\nTotal,3\n\nA note\n,\n", {"footer": 2}, [1, 2]),
        ("a,n\nx,1\ny,2\nTotal,3\n", {"footer": 0}, [1, 2, 3]),
    ],
)
def test_a_columns_values_follow_the_evidence_or_the_option(cut, text, options, last):
    for pieces in cut(text.encode())[:: 1 if "footer" in options else 5]:
        for given_options in (options, {"footer": 0} | options):
            rows = read_csv(pieces, **given_options)
            assert repr([[*row.values()][-1] for row in rows]) == repr(last)


def in_two(path, values, line):
    """One column, cut just before that line."""
    path.write_text("\n".join(["n", *values]))
    (file,) = list_inputs(path, None)
    at = len("\n".join(["n", *values[: line - 2], ""]))
    return [Piece(file, 0, at), Piece(file, at, file.size)]


@pytest.mark.parametrize("line", [3, 502, 512, 1000])
def test_a_run_of_words_among_numbers_is_named_wherever_the_file_is_cut(tmp_path, line):
    values = ["1.5"] * 500 + ["pending"] * 20 + ["2.5"] * 500
    with pytest.raises(shoal.Error, match="line 502: 'pending' is unlike"):
        read_csv(in_two(tmp_path / "a.csv", values, line))


@pytest.mark.parametrize("line", [3, 1050])
def test_many_different_words_make_a_column_text_wherever_the_file_is_cut(tmp_path, line):
    values = ["1.5"] * 1000 + ["".join(word) for word in product("abcdefghij", repeat=2)]
    assert [row["n"] for row in read_csv(in_two(tmp_path / "a.csv", values, line))] == values


def test_an_unnamed_column_keeps_its_place_at_any_cut(cut):
    for pieces in cut(b",a\n0,x\n1,y\n"):
        assert [*read_csv(pieces, footer=0)[0]] == ["column_1", "a"]


def test_repeated_headings_are_numbered(cut):
    rows = read_csv(cut(b"a,a,a_1,a\n1,2,3,4\n")[0])
    assert rows == [{"a": 1, "a_2": 2, "a_1": 3, "a_3": 4}]


def test_rows_that_leave_out_their_empty_last_fields_at_any_cut(cut):
    data = b'id,name,n,note\r\n1,ann\r\n\r\n2,"b\nob",5\r\n3,cy,6,late\r\n4,dee\r\n'
    whole = [[1, "ann", None, None], [2, "b\nob", 5, None], [3, "cy", 6, "late"]]
    for pieces in cut(data)[::2]:
        rows = read_csv(pieces, ragged=True, footer=0)
        assert [[*row.values()] for row in rows] == [*whole, [4, "dee", None, None]]
    with pytest.raises(shoal.Error, match="line 2: it has 2 fields"):
        read_csv(cut(data)[0])


# Each row, and whether it is good, bad or empty.
ROW = st.sampled_from(
    [
        *(
            (row, "good")
            for row in ["1,x,", '$2,"a\nb",', 'NA,5" é,2024-01-31', "007,x,\r", ',",",']
        ),
        *(
            (row, "bad")
            for row in ["7", "1,\udce9,", '1,"a\nb",3,é\r', "x,y,", "1,y,soon", "1,y,2024-02-31"]
        ),
        *((row, "empty") for row in ["", ",,", " ;"]),
    ]
)


def sifted(path, rows):
    """The good rows, the bad ones, and how many good ones came before each of those."""
    path.write_text("\n".join(["n,t,d", *rows, ""]), "utf-8", "surrogateescape")
    (file,) = list_inputs(path, None)
    columns = {"n": declared(int), "t": declared(str), "d": declared(dt.date)}
    reader = CsvReader(CsvRows(dialect=Dialect(",", None, 1, 0, 0)), columns)
    found = list(reader.scan(Piece(file, 0, file.size), list(columns), ()))
    good = list(sift(iter(found), len(rows), None, gaps := []))
    return good, [each for each in found if isinstance(each, BadRecord)], gaps


@given(st.lists(ROW, max_size=12))
def test_bad_rows_are_picked_out_with_their_lines(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "bad-rows.csv"
    good, bad, gaps = sifted(path, [row for row, _ in rows])
    line, count, expected = 2, 0, []
    for row, kind in rows:
        if kind == "bad":
            written = b"1,\xe9," if "\udce9" in row else row.rstrip("\r")
            expected.append((written, f"{path}, line {line}", count))
        line, count = line + 1 + row.count("\n"), count + (kind == "good")
    assert [(b.record, b.origin, gap) for b, gap in zip(bad, gaps, strict=True)] == expected
    assert sum(map(len, good)) == count


def test_many_bad_rows_leave_the_good_ones_in_few_batches(tmp_path):
    spoilt = ["7", "x,y,", "1,y,2024-02-31"]
    rows = [f"{n},x," if n % 50 else spoilt[n % 3] for n in range(20_000)]
    good, bad, _ = sifted(tmp_path / "a.csv", rows)
    assert [n for batch in good for n in batch["n"].to_pylist()] == [
        n for n in range(20_000) if n % 50
    ]
    assert len(bad) == 400
    assert len(good) < 20


def test_totals_are_noticed_at_any_cut_and_with_every_type_given(cut):
    for pieces in cut(b"a,b,n\nx,y,1\nTotal,,1\n,,\n\n"):
        with pytest.raises(shoal.Error, match="line 3 looks like a row of totals"):
            read_csv(pieces, str, header=1)


def test_totals_above_other_last_rows_are_noticed_at_any_cut(cut):
    for pieces in cut(b"a,n\nx,1\ny,2\nTotal,3\nCount,2\n\nTax,1\n"):
        with pytest.raises(shoal.Error, match=r"line 4 looks like a row of totals"):
            read_csv(pieces)


def test_a_quote_that_is_never_closed_is_noticed_at_any_cut(cut):
    for pieces in cut(b'a,b\n1,2\n3,4\n5,"open\n6,7\n'):
        with pytest.raises(shoal.Error, match="line 4: a quote opens"):
            read_csv(pieces)


def test_a_rare_word_is_judged_by_the_whole_column_at_any_cut(cut):
    for pieces in cut(b"n,m\n" + b"1,2\n" * 100 + b"oops,3\n")[-12::3]:
        with pytest.raises(shoal.Error, match="'oops' is unlike"):
            read_csv(pieces, footer=0)


def test_a_header_with_other_names_than_columns_is_not_taken_for_data(cut):
    with pytest.raises(shoal.Error, match=r"line 1 has words above numbers.*header=1"):
        read_csv(cut(b"a,b\n1,2\n")[0], columns=("x", "y"))


@pytest.mark.parametrize(
    ("odd", "outcome"),
    [
        ("a,n\nq,7", [7]),
        ("n,a\n7,q\n", [7]),
        ('a,n\n"q\nr",7\n', [7]),
        ("a,n\n", []),
        ('a,n\n"q", "7"\n"r", "8"\n', [7, 8]),
        ("a,n\nq,7\nr\ns,8\n", r"2\.csv, line 3: it has 1 fields"),
        ("a,n\nq,7\nr,#REF!\n", r"2\.csv, line 3: '#REF!'"),
        ('a,n\nq,7\n"r,8\n', r"2\.csv, line 3: a quote opens"),
        ("a,n\n,kg\nq,7\nr,8\n", r"2\.csv, line 2 has words above"),
        ("a,n\nTotal,15\nq,7\nr,8\n", r"2\.csv, line 2 looks like a row of totals"),
        ("a,n\nq,7\nr,8\nTotal,15\nRows,2\n", r"2\.csv, line 4 looks like a row of totals"),
        ("a,n\nq,7\nr,8\nTotal,15\n", r"2\.csv, line 4 looks like a row of totals"),
    ],
)
def test_small_files_that_are_read_together_are_each_read_as_if_alone(tmp_path, odd, outcome):
    pieces = folder_of(tmp_path, "a,n\nx,1\n", "a,n\ny,2\n", odd, "a,n\nz,3\n")
    if isinstance(outcome, list):
        assert [row["n"] for row in read_csv(pieces)] == [1, 2, *outcome, 3]
    else:
        with pytest.raises(shoal.Error, match=outcome):
            read_csv(pieces)


def folder_of(tmp_path, *texts):
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.csv").write_text(text)
    return [Piece(file, 0, file.size) for file in list_inputs(tmp_path, None)]


def test_auto_leaves_rows_out_only_of_the_files_that_have_them(tmp_path):
    texts = ["a,n\nw,1\n", "a,n\nx,2\ny,3\nTotal,5\n", "a,n\n,[kg]\nz,4\nq,5\n", "a,n\nr,6\n"]
    rows = read_csv(folder_of(tmp_path, *texts), footer="auto", subheader="auto")
    assert [row["n"] for row in rows] == [1, 2, 3, 4, 5, 6]


def test_files_with_different_decimal_marks_are_named(tmp_path):
    with pytest.raises(shoal.Error, match=r"'1.5' in .*0\.csv, and such as '2,5' in .*1\.csv"):
        read_csv(folder_of(tmp_path, "a,n\nx,1.5\n", "a;n\ny;2,5\n"))


@pytest.mark.parametrize("footer", [None, "auto", 2])
def test_the_rows_near_the_end_are_each_read_once_at_any_cut(cut, footer):
    numbers = list(range(14))
    for pieces in cut("\n".join(["n", *map(str, numbers)]).encode()):
        rows = read_csv(pieces, footer=footer)
        assert [row["n"] for row in rows] == (numbers[:-2] if footer == 2 else numbers)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("a,n,b\nUp,9,x\nIt,7,y\nTotal Recall,4,\nBig,8,z\n", "line 4 .*footer=2"),
        ("a,n,b\nx,31,p\ny,22,q\nSum,40,\nz,44,r\n", "line 4 .*footer=2"),
        ('a,n,b\nx,1,p\ny,2,q\nTotal sales,3,\n"Source: a\nb",,\n', "line 4 .*footer=3"),
        ("a,b,c,n\nx,p,q,1\ny,p,q,2\nTotal,,,3\nz,p,,4\n", "line 4 .*footer=2"),
        ("a,b,n\nx,p,1\ny,q,2\nTotal,,3\nTotal Wine,q,4\n", "line 4 .*footer=2"),
        ("a,b,n\n1,p,1\n2,q,2\n3\n", "line 4: it has 1 fields"),
        ("a,n\nAll Saints,3\nx,1\ny,2\n", "line 2 .*subheader=1"),
    ],
)
def test_auto_refuses_a_row_that_may_well_be_data(tmp_path, text, advice):
    with pytest.raises(shoal.Error, match=advice):
        read_csv(folder_of(tmp_path, text), footer="auto", subheader="auto")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('a\tb\nx\t"\ny\t"', "line 2: a quote joins lines"),
        ("x,Ulm\ny,Bonn\nz,Ulm\n", "'Ulm' is also a value"),
        ("day\n14/03/2024\n15/03/2024\n03/16/2024\n", "'03/16/2024' is no date"),
        ("name,town\nx,y\nz,w\nname,town\n", "line 4: it repeats the header"),
        ('n\tt\n1\t"Best\n2\tx\n3\t"wow" too\n4\ty\n', "line 2: a field goes on"),
    ],
)
def test_a_refusal_does_not_depend_on_the_cut(cut, text, cause):
    for pieces in cut(text.encode()):
        with pytest.raises(shoal.Error, match=cause):
            read_csv(pieces, footer=0)


def test_rows_after_a_repeated_header_are_named_by_their_own_lines(tmp_path):
    (piece,) = folder_of(tmp_path, "a,n\nx,1\na,n\ny,2\n")
    assert [CsvRows().line_of(piece, index) for index in (0, 1)] == [2, 4]


@given(
    st.lists(
        st.lists(st.text('a"\\,\n', min_size=1, max_size=4), min_size=2, max_size=2), max_size=3
    )
)
def test_quotes_that_are_escaped_at_any_cut(cut, rows):
    def field(text):
        escaped = text.replace("\\", "\\\\").replace('"', '\\"')
        return f'"{escaped}"' if set(text) & set('",\n') else text

    text = "\n".join(["one,two", *(",".join(map(field, row)) for row in rows)])
    for pieces in cut(text.encode()):
        found = read_csv(
            pieces, str, delimiter=",", header=1, subheader=0, footer=0, quotes="escaped"
        )
        assert [[*row.values()] for row in found] == rows


def test_only_a_jobs_own_parts_are_trusted(tmp_path):
    (tmp_path / "part-00000.csv").write_text("n,t\n1,x\n")
    (tmp_path / "part-00001-c000.csv").write_text('n,t\n2,"a \\"b\\" c"\n')
    with pytest.raises(shoal.Error, match=r"c000\.csv, line 2: a quote is escaped"):
        read_csv(folder_of(tmp_path))
