"""Starts a node's pool: `python -m worker.boot NODE`, run and watched by `worker.node`."""

import gc
import sys

if __name__ == "__main__":
    usual = gc.get_threshold()
    gc.set_threshold(200_000)  # The libraries load many lasting objects, which need not be searched for garbage.
    from worker.config import Config
    from worker.logs import configure_logging
    from worker.pool import Pool, load

    config = Config()
    configure_logging(config.log_level)
    load()
    gc.freeze()  # The collector would otherwise touch, and so copy, every page that the children share.
    gc.set_threshold(*usual)
    sys.exit(Pool(sys.argv[1], config).serve())
