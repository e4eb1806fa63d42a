"""The other side of catboost_peer.py: a script for CatBoost's own Python."""

import pickle
import sys
from time import process_time
from typing import Any

import catboost


def handle_request(method: str, model: Any, *arrays: Any) -> Any:
    """`model` is the name of a class for "fit", and a pickled model for any other `method`."""
    if method == "fit":
        estimator = getattr(catboost, model)(thread_count=1, verbose=0, allow_writing_files=False)
        return pickle.dumps(estimator.fit(*arrays))
    return getattr(pickle.loads(model), method)(*arrays, thread_count=1)


if __name__ == "__main__":
    requests, replies, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    while requests.peek(1):  # type: ignore[attr-defined]
        request, start = pickle.load(requests), process_time()
        try:
            reply = None, handle_request(*request)
        except catboost.CatBoostError as error:
            reply = str(error), None
        pickle.dump((*reply, process_time() - start), replies)
        replies.flush()
