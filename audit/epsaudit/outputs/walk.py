"""Turn outcomes into readings: everything that a recipient could see, as numbers.

A source is a function of one outcome alone. That is what makes an event a fixed set of outputs, and it
holds exactly when sources are asked for by name, as the referee does. When everything is read, for the
search, which sources are worth having may depend on the whole batch; see `OPTIONAL_STEPS`.

Small containers are read part by part, under paths such as `out['a'][0]`. Larger ones are read whole,
under paths with a step that is not Python:

    [*]              the records of a list, as columns
    [keys] [values]  the keys and values of a dict, side by side
    [sorted]         the members of a set
    [text]           the texts in a list, joined; or the text that bytes spell
    [doubles]        the doubles that bytes hold
    [json]           what a text holds as JSON
    [words]          a dict of the words in a text
    [leaves]         a dict of every number within, by name
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np

from epsaudit.outputs import text
from epsaudit.outputs.containers import (
    MOST_ARRAY_COLUMNS,
    MOST_PARTS,
    columns_of_records,
    form_of,
    have_same_keys,
    is_dict_of_columns,
    is_matrix,
    recurring_keys,
    sorted_members,
)
from epsaudit.outputs.containers import MOST_LIKE_PARTS as MOST_LIKE_PARTS
from epsaudit.outputs.doubles import LOW_DIGITS, NUMBERS, as_floats, chained, is_big, packed_doubles
from epsaudit.outputs.leaves import Leaves, is_plain_label, unread_words
from epsaudit.outputs.outcomes import UNREAD, Annotated, Failure, Frame, Struct, is_exact_number
from epsaudit.outputs.readings import EVERYTHING, IN_ORDER, Readings, Source
from epsaudit.outputs.text import literal

# Past this many sources, the rest of an output is read as leaves.
_MOST_SOURCES = 512
# So many characters or bytes at the start are read in more than one way, as the plainest events use them.
HEAD = 64
# Shorter bytes are not tried as text, as random ones too often spell some.
_SHORTEST_SPELLING = 16
_NO_NUMERALS = str.maketrans("", "", "0123456789.-")
# Items that are compared as labels wherever they stand in a list.
LABELS = frozenset({str, bytes, type(None), tuple})

# The positions, among all the runs, of those that a call is about.
Runs = Sequence[int]
# The types of the items of one sequence.
Mix = frozenset[type]


def type_name(kind: type) -> str:
    """The name of a type, with NumPy's doubles counted as floats."""
    return "float" if kind is np.float64 else kind.__name__


def grouped(runs: Runs, values: Sequence[Any], key: Callable[[Any], Hashable]) -> Iterator[Any]:
    """For each distinct key: the key, its runs, and their values."""
    keys = list(map(key, values))
    if len(set(keys)) == 1:
        yield keys[0], runs, values
        return
    groups: dict[Hashable, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
    for found, run, value in zip(keys, runs, values, strict=True):
        groups[found][0].append(run)
        groups[found][1].append(value)
    yield from ((found, *group) for found, group in groups.items())


def _having(runs: Runs, values: Iterable[Any]) -> tuple[list[int], list[Any]]:
    """The runs whose value is not None, and those values."""
    kept = [(run, value) for run, value in zip(runs, values, strict=True) if value is not None]
    return [run for run, _ in kept], [value for _, value in kept]


class Reader:
    """Reads many outcomes at once, path by path, since outcomes mostly look alike.

    Each method takes a path, the runs that have something there, and what each of them has.
    """

    def __init__(self, runs: int, wanted: Collection[Source] | None) -> None:
        self.readings = Readings(runs)
        self.wanted = wanted
        self.hash_of = text.Hashes(self.readings.names)
        self._most_sources: float = _MOST_SOURCES
        self._skipped_some = False

    def read(self, outcomes: Any) -> Readings:
        """The readings of a list of outcomes, or of a numeric array with a row for each."""
        runs = range(len(outcomes))
        if isinstance(outcomes, np.ndarray):
            self.stacked("out", runs, outcomes)
            return self.readings
        self.anything("out", runs, outcomes)
        if self._skipped_some or self.wanted is not None:
            self._most_sources = math.inf
            self.leaves("out", runs, outcomes, EVERYTHING)
        return self.readings

    # Storing.

    def wants(self, path: str, aspect: str) -> bool:
        return self.wanted is None or (path, aspect) in self.wanted

    def wants_within(self, path: str) -> bool:
        return self.wanted is None or any(source.path.startswith(path) for source in self.wanted)

    def store(self, path: str, aspect: str, runs: Runs, values: Any) -> None:
        """Store a number, or a row of numbers, for each of `runs`."""
        if not (len(runs) and self.wants(path, aspect)):
            return
        source, block = Source(path, aspect), as_floats(values).reshape(len(runs), -1).T
        if not block.size:
            return
        if len(runs) == self.readings.runs and runs == range(len(runs)):
            self.readings.blocks[source] = np.ascontiguousarray(block)
        else:
            self.readings.blocks[source] = self.readings.block(source, len(block))
            self.readings.blocks[source][: len(block), runs] = block

    def store_ragged(self, path: str, aspect: str, runs: Runs, rows: Iterable[Any]) -> None:
        """Store lists or arrays of any lengths. Pass a generator, and unwanted ones are never computed."""
        if not (len(runs) and self.wants(path, aspect)):
            return
        rows = list(rows)
        lengths = np.fromiter(map(len, rows), int, len(rows))
        has_arrays = np.ndarray in set(map(type, rows))
        numbers = np.concatenate(rows) if has_arrays else chained(rows, lengths.sum())
        if lengths.min() == lengths.max():
            self.store(path, aspect, runs, numbers)
            return
        padded = np.full((len(runs), lengths.max()), np.nan)
        padded[np.arange(padded.shape[1]) < lengths[:, None]] = numbers
        self.store(path, aspect, runs, padded)

    def hashes(self, texts: Iterable[str]) -> list[float]:
        return list(map(self.hash_of.__getitem__, texts))

    def label(self, path: str, aspect: str, runs: Runs, texts: str | Iterable[str]) -> None:
        """Store the hash of each run's text, or of one text for them all."""
        if self.wants(path, aspect):
            codes = np.full(len(runs), self.hash_of[texts]) if isinstance(texts, str) else self.hashes(texts)
            self.store(path, aspect, runs, codes)

    def note_table(self, path: str, columns: dict[str, str]) -> None:
        """Record that these paths, by their column names, hold one value for each row of a table."""
        if self.wanted is None:
            self.readings.tables.setdefault(path, {}).update(columns)

    # Any type.

    def anything(self, path: str, runs: Runs, values: Sequence[Any]) -> None:
        if not (len(runs) and self.wants_within(path)):
            return
        if self.wanted is None and len(self.readings.blocks) >= self._most_sources:
            self._skipped_some = True
            return
        kinds = set(map(type, values))
        if Annotated in kinds:
            attributes = [value.attributes if type(value) is Annotated else {} for value in values]
            self.anything(path, runs, [v.value if type(v) is Annotated else v for v in values])
            self.parts(path, runs, attributes, text.rounded)
        elif len(kinds) == 1:
            self.alike(path, runs, values, kinds.pop())
        else:
            for kind, own_runs, own in grouped(runs, values, type):
                self.alike(path, own_runs, own, kind)

    def alike(self, path: str, runs: Runs, values: Sequence[Any], kind: type) -> None:
        if kind is np.ndarray:
            for _, own_runs, own in grouped(runs, values, attrgetter("shape", "dtype")):
                self.stacked(path, own_runs, np.array(own))
            return
        if kind is Failure:
            self.failures(path, runs, values)
            return
        if kind is Struct:
            self.label(path, "kind", runs, [struct.kind for struct in values])
            self.structs(path, runs, values)
            return
        self.label(path, "kind", runs, type_name(kind))
        if kind in NUMBERS:
            self.store(path, "number", runs, values)
            if kind is int and is_big(max(map(abs, values))):
                self.big_integers(path, runs, [[value] for value in values])
        elif kind is str:
            self.texts(path, runs, values)
        elif kind is bytes:
            self.byte_strings(path, runs, values)
        elif kind is Frame:
            self.frames(path, runs, values)
        elif kind is not type(None):
            self.store(path, "length", runs, list(map(len, values)))
            if kind is dict:
                self.dicts(path, runs, values)
            elif kind is frozenset:
                self.sequences(f"{path}[sorted]", runs, list(map(sorted_members, values)))
            else:
                self.sequences(path, runs, values)

    def parts(
        self, path: str, runs: Runs, wholes: Sequence[dict[Any, Any]], step: Callable[[Any], str]
    ) -> None:
        """Read each part of `wholes` on its own, at the path that `step` adds for its key."""
        groups: dict[str, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
        if have_same_keys(wholes):
            columns = zip(*(whole.values() for whole in wholes), strict=True)
            steps = list(map(step, wholes[0]))
            if len(set(steps)) == len(steps):
                if not self.floats_side_by_side([path + one for one in steps], runs, wholes):
                    for one, column in zip(steps, columns, strict=True):
                        self.anything(path + one, runs, column)
                return
        for run, whole in zip(runs, wholes, strict=True):
            for key, part in whole.items():
                owners, parts = groups[step(key)]
                # Distinct keys can print alike: two NaNs.
                if owners and owners[-1] == run:
                    self._skipped_some = True
                else:
                    owners.append(run)
                    parts.append(part)
        for one, (owners, parts) in groups.items():
            self.anything(path + one, owners, parts)

    def floats_side_by_side(self, paths: list[str], runs: Runs, wholes: Sequence[dict[Any, Any]]) -> bool:
        """The commonest dict, read in one pass: floats under the same keys in every run. False for others."""
        has_room = len(self.readings.blocks) + 2 * len(paths) < self._most_sources
        if self.wanted is not None or runs != range(self.readings.runs) or not has_room:
            return False
        rows = [whole.values() for whole in wholes]
        if not set(map(type, chain.from_iterable(rows))) <= {float, np.float64}:
            return False
        numbers = chained(rows, len(paths) * len(runs)).reshape(len(runs), len(paths)).T.copy()
        kinds = np.full(numbers.shape, self.hash_of["float"])
        for at, path in enumerate(paths):
            self.readings.blocks[Source(path, "kind")] = kinds[at : at + 1]
            self.readings.blocks[Source(path, "number")] = numbers[at : at + 1]
        return True

    def subscript(self, key: Any) -> str:
        return f"[{self.hash_of.shown(literal(key))}]"

    def leaves(self, path: str, runs: Runs, values: Iterable[Any], step: str = "[leaves]") -> None:
        if not self.wants_within(path + step):
            return
        root = f"list({path}.items())" if step == IN_ORDER else path
        found = [Leaves(value, root) for value in values]
        self.readings.unread.update(*(one.unread for one in found))
        self.named_numbers(path + step, runs, [one.named for one in found])
        self.store_ragged(path + step, "flat", runs, (np.concatenate([[], *one.runs]) for one in found))

    def named_numbers(self, path: str, runs: Runs, bags: Sequence[dict[str, float]]) -> None:
        self.store_ragged(f"{path}[keys]", "items", runs, map(self.hashes, bags))
        self.store_ragged(f"{path}[values]", "numbers", runs, (bag.values() for bag in bags))
        self.note_table(path, {"keys": f"{path}[keys]", "values": f"{path}[values]"})

    # Numbers and arrays.

    def big_integers(self, path: str, runs: Runs, lists: Sequence[Sequence[Any]]) -> None:
        """The digits that a double loses, of each list that holds a big integer."""
        if not (self.wants(path, "low_digits") or self.wants(path, "bytes")):
            return
        integers = ([item if type(item) is int else 0 for item in items] for items in lists)
        runs, lists = _having(runs, (own if any(map(is_big, own)) else None for own in integers))
        self.store_ragged(path, "low_digits", runs, ([item % LOW_DIGITS for item in own] for own in lists))
        self.store_ragged(path, "bytes", runs, map(_bytes_of_integers, lists))

    def stacked(self, path: str, runs: Runs, stack: Any) -> None:
        """Arrays of one shape and type, along the first axis."""
        if stack.ndim == 1:
            scalar = stack.dtype.type if stack.dtype.kind == "f" else type(stack.dtype.type().item())
            self.label(path, "kind", runs, type_name(scalar))
            self.store(path, "number", runs, stack)
        else:
            self.label(path, "kind", runs, _array_kind(stack.dtype, stack.ndim - 1))
            self.store(path, "shape", runs, np.array([stack.shape[1:]]).repeat(len(runs), axis=0))
            self.store(path, "numbers" if stack.ndim == 2 else "flat", runs, stack)
        if stack.ndim == 3 and stack.shape[2] <= min(stack.shape[1] // 2, MOST_ARRAY_COLUMNS):
            columns = {str(column): f"{path}[:, {column}]" for column in range(stack.shape[2])}
            for column, column_path in enumerate(columns.values()):
                self.store(column_path, "sample", runs, stack[:, :, column])
            self.note_table(path, columns)
        if stack.dtype.kind in "iu" and stack.size and is_big(max(int(stack.max()), -int(stack.min()))):
            self.big_integers(path, runs, stack.reshape(len(runs), -1).tolist())

    # Text.

    def failures(self, path: str, runs: Runs, failures: Sequence[Failure]) -> None:
        self.label(path, "kind", runs, [f"raised {failure.kind}" for failure in failures])
        self.label(path, "message", runs, (repr(failure.text) for failure in failures))
        self.prose(path, runs, [failure.text for failure in failures])

    def texts(self, path: str, runs: Runs, texts: Sequence[str]) -> None:
        shown = list(map(text.rounded, texts))
        self.store(path, "length", runs, list(map(len, shown)))
        self.label(path, "value", runs, map(repr, texts))
        self.exact_digits(
            path, *_having(runs, (t if t != s else None for t, s in zip(texts, shown, strict=True)))
        )
        parsed = list(map(text.parsed_json, texts))
        self.anything(f"{path}[json]", *_having(runs, parsed))
        self.store_ragged(path, "letters", runs, map(_characters, shown, parsed))
        self.prose(
            path, *_having(runs, (t if p is None else None for t, p in zip(texts, parsed, strict=True)))
        )

    def prose(self, path: str, runs: Runs, texts: Sequence[str]) -> None:
        """The numbers and the words in texts."""
        self.store_ragged(path, "numerals", runs, map(text.numerals, texts))
        if self.wants_within(f"{path}[words]"):
            has_words = (t if text.has_letters(t) and not is_plain_label(t) else None for t in texts)
            runs, texts = _having(runs, has_words)
            if runs:
                self.named_numbers(f"{path}[words]", runs, [text.words(one, path) for one in texts])

    def exact_digits(self, path: str, runs: Runs, texts: Sequence[str]) -> None:
        """For the low bits only: the length of each text, then its characters from the last to the first."""
        self.store_ragged(path, "exact", runs, (np.append(len(t), text.characters(t)[::-1]) for t in texts))

    def byte_strings(self, path: str, runs: Runs, values: Sequence[bytes]) -> None:
        spelled = [text.decoded(value) if len(value) >= _SHORTEST_SPELLING else None for value in values]
        self.anything(f"{path}[text]", *_having(runs, spelled))
        shown = [
            value if one is None else text.rounded(one).encode()
            for value, one in zip(values, spelled, strict=True)
        ]
        doubles = list(map(packed_doubles, values))
        self.raw_bytes(
            path, *_having(runs, (s if d is None else None for s, d in zip(shown, doubles, strict=True)))
        )
        self.anything(f"{path}[doubles]", *_having(runs, doubles))

    def raw_bytes(self, path: str, runs: Runs, values: Sequence[bytes]) -> None:
        arrays = [np.frombuffer(value, np.uint8) for value in values]
        self.store(path, "length", runs, list(map(len, values)))
        self.label(path, "value", runs, map(repr, values))
        self.store_ragged(path, "numbers", runs, arrays)
        self.store_ragged(path, "bits", runs, (np.unpackbits(array[:HEAD]) for array in arrays))

    # Containers.

    def structs(self, path: str, runs: Runs, structs: Sequence[Struct]) -> None:
        self.readings.unread.update(unread_words(one, path) for one in structs if one.kind == UNREAD)
        parts = [{"real": one.parts["real"]} if is_exact_number(one) else one.parts for one in structs]
        self.parts(path, runs, parts, ".{}".format)
        digits = (
            "/".join(map(literal, [*one.parts.values()][1:])) if is_exact_number(one) else None
            for one in structs
        )
        self.exact_digits(path, *_having(runs, digits))

    def sequences(self, path: str, runs: Runs, values: Sequence[Any], mixes: Sequence[Mix] = ()) -> None:
        """Lists and tuples. `mixes` are the types in each, if they are known already."""
        mixes = mixes or [frozenset(map(type, value)) for value in values]
        names = {mix: ", ".join(sorted({*map(type_name, mix)})) for mix in set(mixes)}
        self.label(path, "kinds", runs, map(names.__getitem__, mixes))
        kinds = frozenset().union(*names)
        if kinds <= NUMBERS:
            self.store_ragged(path, "numbers", runs, values)
        else:
            if kinds & NUMBERS:
                numbers = ([item if type(item) in NUMBERS else math.nan for item in one] for one in values)
                self.store_ragged(path, "numbers", runs, numbers)
            others = (None if mix <= NUMBERS else one for one, mix in zip(values, mixes, strict=True))
            self.mixed_sequences(path, *_having(runs, others))
        numbers_read = self.readings.blocks.get(Source(path, "numbers"))
        if int in kinds and (numbers_read is None or is_big(numbers_read).any()):
            self.big_integers(path, runs, values)

    def mixed_sequences(self, path: str, runs: Runs, values: Sequence[Any]) -> None:
        """Sequences that hold more than numbers."""
        for form, own_runs, own in grouped(runs, values, form_of):
            if form != "table" and self.wants(path, "items"):
                self.store_ragged(path, "items", *_having(own_runs, map(self.labels_in_place, own)))
            if form == "short":
                others = [{at: item for at, item in enumerate(v) if type(item) not in NUMBERS} for v in own]
                self.parts(path, own_runs, others, self.subscript)
            if form in ("short", "table"):
                self.records(path, own_runs, own)
            if form in ("table", "matrix"):
                matrices = (one if is_matrix(one) else None for one in own)
                self.matrices(path, *_having(own_runs, matrices))
            elif form == "labels" and self.wants_within(f"{path}[text]"):
                self.anything(f"{path}[text]", *_having(own_runs, map(_joined_texts, own)))
            elif form == "irregular":
                self.leaves(path, own_runs, own)

    def labels_in_place(self, items: Sequence[Any]) -> list[float] | None:
        """The hash of each item that is a label, and NaN for any other. None if there is no label."""
        kinds = set(map(type, items))
        if kinds.isdisjoint(LABELS):
            return None
        if kinds == {str}:
            return self.hashes(map(repr, items))
        return [self.hash_of[literal(item)] if type(item) in LABELS else math.nan for item in items]

    def records(self, path: str, runs: Runs, values: Sequence[Any]) -> None:
        if self.wants_within(f"{path}[*]"):
            tables = list(map(columns_of_records, values))
            self.parts(f"{path}[*]", runs, tables, self.subscript)
            self.note_columns(f"{path}[*]", tables)

    def note_columns(self, path: str, tables: Sequence[dict[Any, Any]]) -> None:
        if self.wanted is None and (names := dict.fromkeys(chain.from_iterable(tables))):
            self.note_table(path, {str(name): path + self.subscript(name) for name in names})

    def matrices(self, path: str, runs: Runs, values: Sequence[Any]) -> None:
        """Lists of arrays, or of lists of numbers."""
        self.store_ragged(path, "flat", runs, (np.concatenate([*map(_raveled, one)]) for one in values))
        self.store_ragged(path, "lengths", runs, (list(map(len, one)) for one in values))

    def dicts(self, path: str, runs: Runs, values: Sequence[dict[Any, Any]]) -> None:
        wants_keys = self.wants(path, "keys") or self.wants(f"{path}[keys]", "items")
        same_keys = wants_keys and have_same_keys(values)
        if wants_keys:
            keys = [list(map(literal, value)) for value in (values[:1] if same_keys else values)]
            copies = len(values) // len(keys)
            self.store(path, "keys", runs, self.hashes(f"[{', '.join(own)}]" for own in keys) * copies)
            codes = [np.array(self.hashes(own)) for own in keys]
            self.store_ragged(f"{path}[keys]", "items", runs, codes * copies)
        may_have_new_keys = self.wanted is None and (len(values) == 1 or not same_keys)
        recurring = recurring_keys(values) if may_have_new_keys else None
        for is_large, own_runs, own in grouped(runs, values, lambda value: len(value) > MOST_PARTS):
            if is_large:
                self.large_dicts(path, own_runs, own)
            elif recurring is None:
                self.parts(path, own_runs, own, self.subscript)
                self.note_columns(path, [value for value in own[:1] if is_dict_of_columns(value)])
            else:
                # A source for each key that comes only once would swamp the search.
                self._skipped_some = True
                named = [{key: part for key, part in value.items() if key in recurring} for value in own]
                self.parts(path, own_runs, named, self.subscript)
        if recurring is not None or self.wanted is not None:
            self.leaves(path, runs, (list(value.items()) for value in values), IN_ORDER)

    def large_dicts(self, path: str, runs: Runs, values: Sequence[dict[Any, Any]]) -> None:
        mixes = [frozenset(map(type, value.values())) for value in values]
        if all(mix <= NUMBERS for mix in mixes):
            self.sequences(f"{path}[values]", runs, [value.values() for value in values], mixes)
            self.note_table(path, {"keys": f"{path}[keys]", "values": f"{path}[values]"})
            return
        for form, own_runs, own in grouped(runs, values, lambda value: form_of([*value.values()])):
            if form == "irregular":
                self.leaves(path, own_runs, own)
                continue
            self.sequences(f"{path}[values]", own_runs, [[*value.values()] for value in own])
            columns = self.readings.tables.get(f"{path}[values][*]", {"values": f"{path}[values]"})
            self.note_table(path, {"keys": f"{path}[keys]", **columns})

    def frames(self, path: str, runs: Runs, frames: Sequence[Frame]) -> None:
        tables = [frame.columns for frame in frames]
        self.dicts(path, runs, tables)
        self.note_columns(path, [table for table in tables if len(table) <= MOST_PARTS])
        runs, indexes = _having(runs, (frame.index for frame in frames))
        if runs:
            self.anything(f"{path}.index", runs, indexes)
            # The labels of an index with several levels are tuples, which are read as columns.
            levels = self.readings.tables.get(f"{path}.index[*]", {"": f"{path}.index"})
            self.note_table(path, {f"index {name}".strip(): level for name, level in levels.items()})


@lru_cache(maxsize=256)
def _array_kind(dtype: Any, axes: int) -> str:
    """Cached, since NumPy is slow to name a dtype."""
    return f"{dtype} array with {axes} axes"


def _raveled(row: Any) -> Any:
    return row.ravel() if type(row) is np.ndarray else row


def _joined_texts(items: Sequence[Any]) -> str | None:
    """The texts in a list that have more to them than their identity, one to a line; None if none has."""
    distinct = [item for item in dict.fromkeys(items) if type(item) is str]
    if all(map(is_plain_label, distinct)):
        return None
    # The categories of a long column need reading only once each.
    is_column = len(items) > max(MOST_PARTS, 2 * len(distinct))
    return "\n".join(sorted(distinct) if is_column else [item for item in items if type(item) is str]) + "\n"


def _characters(shown: str, parsed: Any) -> Any:
    """The characters of a text, less those that are read in another way."""
    if parsed is not None:
        shown = shown[:HEAD]
    elif len(shown) > HEAD and text.is_list_of_numbers(shown):
        shown = shown[:HEAD] + shown[HEAD:].translate(_NO_NUMERALS)
    return text.characters(shown)


def _bytes_of_integers(integers: Sequence[int]) -> Any:
    """The bytes of each integer's magnitude, lowest first, padded to whole words of eight."""
    words = (-(-max(integer.bit_length(), 1) // 64) for integer in integers)
    data = b"".join(abs(one).to_bytes(8 * size, "little") for one, size in zip(integers, words, strict=True))
    return np.frombuffer(data, np.uint8)
