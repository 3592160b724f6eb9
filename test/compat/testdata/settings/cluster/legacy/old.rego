This file is excluded, and would not compile.
