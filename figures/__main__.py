""".venv/bin/python -m figures, from the top of the clone. Writes every diagram into docs/figures/."""

from figures.catalogue import FIGURES, FOLDER

if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, draw in FIGURES.items():
        path = FOLDER / f"{name}.svg"
        path.write_text(draw().svg(), encoding="utf-8")
        print(path)
