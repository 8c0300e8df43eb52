"""Detection of a graph file's format from its signature, its root element and its extension."""

import io
import re
import zipfile
from contextlib import suppress
from xml.etree import ElementTree

from structent.core.errors import Argument, ArgumentError

_HEAD_LENGTH = 1 << 16
_COMMENT_LINES = r"(?:\s|[#%].*\n)*+"

_BINARY_SIGNATURES = {"parquet": rb"PAR1[\x15P]", "arrow": rb"ARROW1\0"}
_TEXT_SIGNATURES = {
    "mtx": r"\s*+%%?MatrixMarket",
    "pajek": _COMMENT_LINES + r"\*(vertices|network)\s",
    "gml": _COMMENT_LINES + r"((creator|version|comment)\s.*\s*)*+graph\s*+\[\s*+(\]|#|\w++[\s\[])",
    "json": r'\s*+(\[\s*+)?\{\s*+"[^"\n]*+"\s*+:',
}
_EXTENSIONS = {
    ".arrow": "arrow",
    ".cyjs": "json",
    ".feather": "arrow",
    ".gexf": "gexf",
    ".gml": "gml",
    ".graphml": "graphml",
    ".json": "json",
    ".mtx": "mtx",
    ".npz": "npz",
    ".paj": "pajek",
    ".parquet": "parquet",
    ".sif": "sif",
    ".xlsx": "xlsx",
}
_EDGE_LIST_EXTENSIONS = (".csv", ".edgelist", ".edges", ".tsv")

_UNPACK = "an archive: unpack it"
_SAVE_SHEET = "a workbook in a format that is not supported: save it as .xlsx or CSV"
_PICKLE = "a pickle, which is never loaded because it can run code: pass the graph object itself"
_DOT = "Graphviz DOT, which is not supported: convert it with Graphviz's gv2gml"
_UNSUPPORTED_BINARY_SIGNATURES = {
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar(\0|  \0)": _UNPACK,
    rb"\xd0\xcf\x11\xe0": _SAVE_SHEET,
    rb"\x80[\x02-\x05]": _PICKLE,
    rb"\x93NUMPY": "a NumPy array: pass numpy.load(path), or save it with scipy.sparse.save_npz",
    rb"\x89HDF": "HDF5, which is not supported: load the matrix, and pass that",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file: pass a matrix from scipy.io.loadmat(path)",
    rb"SQLite format 3\0": "an SQLite database: export the edge table as CSV",
    rb"RD[AX][23]\n|X\n\0\0\0": "an R data file: export the edge table with write.csv",
}
_UNSUPPORTED_TEXT_SIGNATURES = {
    r'(?:\s|(?:#|//).*\n|/\*(?s:.*?)\*/)*+(strict\s++)?(di)?graph\b\s*+("[^"]*+"|\w++)?\s*+'
    r"\{(?!['}])": _DOT,
    r"\s*+dl\b[\s,]*+(n[rcm]?|format)\b(?s:.*?)\bdata\s*+:": (
        "UCINET DL, which is not supported: pass igraph.Graph.Read_DL(path), or export it as Pajek"
    ),
    _COMMENT_LINES
    + r"LEDA\.GRAPH\s": "LEDA, which is not supported: pass networkx.read_leda(path)",
    r"(?:c\b.*\n|\s)*+p[ \t]++(edge|col|sp|max|min|tw)[ \t]++\d++[ \t]++\d": (
        "DIMACS, which is not supported: save the edges alone, one a line"
    ),
    r"\s*+nodedef>": "GUESS GDF, which is not supported: export it from Gephi as GEXF",
    r"\s*+\(tlp\s": "Tulip TLP, which is not supported: export it as GML",
    r"\s*+\*(node|tie) data\s": "Netdraw VNA, which is not supported: export it as Pajek",
}
_METIS = "a METIS graph, which is not supported: save it with one edge a line"
_UNSUPPORTED_EXTENSIONS = {
    ".adjlist": "an adjacency list, which is not supported: pass networkx.read_adjlist(path)",
    ".dot": _DOT,
    ".g6": "graph6, which is not supported: pass networkx.read_graph6(path)",
    ".gv": _DOT,
    ".lgl": "LGL, which is not supported: pass igraph.Graph.Read_Lgl(path, directed=False)",
    ".metis": _METIS,
    ".s6": "sparse6, which is not supported: pass networkx.read_sparse6(path)",
    ".tgf": "Trivial Graph Format, which is not supported: export it as GraphML",
}


def detect_binary_format(data: bytes) -> str | None:
    """Return the binary format of `data`, or None for text. Raises for an unsupported format."""
    for signature, description in _UNSUPPORTED_BINARY_SIGNATURES.items():
        if re.match(signature, data):
            raise ValueError(f"the file is {description}")
    if data.startswith(b"PK\x03\x04"):
        names = zipfile.ZipFile(io.BytesIO(data)).namelist()
        if "xl/workbook.xml" in names:
            return "xlsx"
        if all(name.endswith(".npy") for name in names):
            return "npz"
        is_workbook = "mimetype" in names or "xl/workbook.bin" in names
        is_pickle = any(name.endswith("/data.pkl") for name in names)  # from `torch.save`
        raise ValueError(
            f"the file is {_SAVE_SHEET if is_workbook else _PICKLE if is_pickle else _UNPACK}"
        )
    return next((name for name, start in _BINARY_SIGNATURES.items() if re.match(start, data)), None)


def detect_xml_format(content: bytes | str, extension: str) -> str | None:
    """Return "graphml" or "gexf" by the root element of `content`, or None if it is not XML."""
    head = content[:_HEAD_LENGTH].lstrip()
    has_prolog = head[:2] in ("<?", "<!", b"<?", b"<!")
    if extension in _EDGE_LIST_EXTENSIONS and not has_prolog:  # `<a> <b>` is an edge there
        return None
    parser: ElementTree.XMLPullParser[ElementTree.Element] = ElementTree.XMLPullParser(["start"])
    root = None
    with suppress(ElementTree.ParseError, LookupError, ValueError, StopIteration):
        parser.feed(head)
        root = getattr(next(iter(parser.read_events()))[-1], "tag", "").rpartition("}")[2].lower()
    if root in ("graphml", "gexf"):
        return root
    if root in ("html", "graph", "gxl") or (root and has_prolog):
        raise ValueError(f"the file is XML with the root element <{root}>, not GraphML or GEXF")
    return None


def detect_text_format(text: str, extension: str) -> str | None:
    """Return the format of `text` from a file with `extension`, or None for delimited text."""
    head = text[:_HEAD_LENGTH]
    for name, signature in _TEXT_SIGNATURES.items():
        if re.match(signature, head, re.IGNORECASE):
            return name
    if extension in _EXTENSIONS:
        return _EXTENSIONS[extension]
    descriptions = (
        description
        for signature, description in _UNSUPPORTED_TEXT_SIGNATURES.items()
        if re.match(signature, head, re.IGNORECASE)
    )
    description = next(descriptions, _UNSUPPORTED_EXTENSIONS.get(extension))
    if description is None and extension == ".graph" and _has_metis_header(text):
        description = _METIS
    if description is not None:
        raise ArgumentError(
            t"the file is {description} (if it has one edge a line, pass "
            t"{Argument('format', 'edges')})"
        )
    return None


def _has_metis_header(text: str) -> bool:
    """Return whether `text` starts with `n m` and has about `n` more lines, one for each vertex."""
    header = re.match(_COMMENT_LINES + r"(\d{1,18})[ \t]++\d++[ \t\d]*+\n", text)
    if header is None:
        return False
    body = re.sub(r"(?m)^%.*\n", "", text[header.end() :])
    return body.rstrip().count("\n") < int(header[1]) <= body.count("\n") + 1
