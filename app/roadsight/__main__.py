from multiprocessing import freeze_support

if __name__ == "__main__":
    freeze_support()  # in a desktop bundle, a worker is this same program

    from roadsight.cli.main import main

    main()
