from typing import Any

from shoal import Context
from shoal.ml import ALS


def main(
    sc: Context,
    input: str,
    users: list[str],
    top: int = 5,
    factors: int = 10,
    columns: list[str] | None = None,
) -> dict[str, list[tuple[str, float]]]:
    """Recommend items that `users` have not rated, from a CSV file of ratings.

    `columns` names those of user, item and rating, if the header calls them something else.
    """
    user, item, rating = columns or ("user", "item", "rating")

    def parse(row: dict[str, Any]) -> tuple[str, str, float]:
        return str(row[user]), str(row[item]), row[rating]

    ratings = sc.read_csv(input).map(parse).cache()
    model = ALS(factors).fit(ratings)
    return dict(model.recommend(sc.parallelize(users), top, exclude=ratings).collect())
