"""The boards that Midge knows, and the names that a module may have on them."""

from midge.boards.board import Board, all_boards, board
from midge.boards.names import module_name

__all__ = ["Board", "all_boards", "board", "module_name"]
