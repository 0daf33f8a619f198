import sys

from tokwatch.cli import main

sys.exit(main())
