"""The back ends that execute plans. Importing any module below loads a compiler."""
