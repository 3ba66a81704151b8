"""The result of a search."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np
from numpy.typing import NDArray

from roadsight.query import Query
from roadsight.records import Floats
from roadsight.store.judgements import Judgement
from roadsight.store.sightings import Hit, Sighting

_PAGE = 1000


@dataclass(frozen=True)
class Hits(Sequence[Hit]):
    """Sightings are read from the case only when asked for, so a million hits cost no more than their ids."""

    query: Query
    ids: NDArray[np.int64]
    scores: Floats | None
    judgements: dict[int, Judgement]
    passed: int  # sightings that pass the filters
    undescribed: int  # of those, how many cannot be ranked yet
    half_described: int  # and how many the large encoder has not described
    read: Callable[[list[int]], list[Sighting]]

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, place: int) -> Hit: ...
    @overload
    def __getitem__(self, place: slice) -> list[Hit]: ...
    def __getitem__(self, place: int | slice) -> Hit | list[Hit]:
        places = range(len(self))[place]
        if isinstance(places, int):
            return self[places : places + 1][0]
        hits = []
        for number, sighting in zip(places, self.read(self.ids[place].tolist()), strict=True):
            judged = self.judgements.get(sighting.id, _UNJUDGED)
            score = math.nan if self.scores is None else round(float(self.scores[number]), 4)
            hits.append(Hit(number + 1, None if math.isnan(score) else score, sighting, judged.verdict, judged.note))
        return hits

    def __iter__(self) -> Iterator[Hit]:
        for start in range(0, len(self), _PAGE):
            yield from self[start : start + _PAGE]

    def place_of(self, sighting: int) -> int | None:
        return next(map(int, np.flatnonzero(self.ids == sighting)), None)


_UNJUDGED = Judgement()
