import sys

from docc.tools.cli import main

sys.exit(main())
