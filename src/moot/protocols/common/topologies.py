"""Who reads whom. Given a seat and the number of seats, a topology returns the seats that it reads, in order."""


def everyone(seat: int, seats: int) -> list[int]:
    return [other for other in range(seats) if other != seat]


def ring(seat: int, seats: int) -> list[int]:
    return sorted({(seat - 1) % seats, (seat + 1) % seats} - {seat})


def star(seat: int, seats: int) -> list[int]:
    """The first seat is the hub."""
    return everyone(seat, seats) if seat == 0 else [0]


def relay(seat: int, seats: int) -> list[int]:
    return [(seat + 1) % seats]


def tree(seat: int, seats: int) -> list[int]:
    """The first seat reads all the others, who read only one another."""
    return [other for other in everyone(seat, seats) if other != 0]
