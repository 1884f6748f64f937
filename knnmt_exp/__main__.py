import gc

if __name__ == "__main__":
    # Our imports make a million objects that never die. Looking through them for cycles, again
    # and again and once more at the exit, would take a fifth of a short job.
    gc.set_threshold(200_000)
    from knnmt_exp.cli.main import main

    try:
        main()
    finally:
        gc.freeze()
