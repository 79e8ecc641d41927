"""The engine that every corpus stage runs through: list, plan, work on the actor pool, publish, record.

A stage says what one worker does (contract.py) and calls the engine:

    stage = Stage("stabilize", partial(make_worker, settings), fingerprint=asdict(settings), writes_metrics=True)
    corpus = find_videos(input, output, corpus_settings, writes=("videos",))    # listing.py, or a Corpus of its own
    summary = run_corpus(stage, corpus, output, corpus_settings)                # engine.py

Inside a run:  listing, rules → plan (namesakes, orphans, upgrade) → handler → reporter (blame) → recorder (results)
For `forget`:  traces → erasure, with tombstones to tell the runs beside it
"""
