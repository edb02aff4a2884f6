"""The protocol buffer in which an ONNX model is stored, and the model's metadata."""

from collections import defaultdict

MAX_FIELDS = 20_000  # in one message


class Message:
    """A protocol buffer. ValueError means that the bytes are none."""

    def __init__(self, data: bytes) -> None:
        self._numbers: dict[int, list[int]] = defaultdict(list)
        self._chunks: dict[int, list[bytes]] = defaultdict(list)
        at = 0
        for _ in range(MAX_FIELDS):
            if at == len(data):
                return
            key, at = _varint(data, at)
            field, wire_type = divmod(key, 8)
            if wire_type == 0:
                number, at = _varint(data, at)
                self._numbers[field].append(number)
                continue
            size, at = _varint(data, at) if wire_type == 2 else ({1: 8, 5: 4}.get(wire_type, -1), at)
            if not 0 <= size <= len(data) - at:
                raise ValueError("it is damaged or cut short")
            self._chunks[field].append(data[at : at + size])
            at += size
        raise ValueError("it has too many parts")

    def chunks(self, field: int) -> list[bytes]:
        return self._chunks.get(field, [])

    def texts(self, field: int) -> list[str]:
        return [chunk.decode() for chunk in self.chunks(field)]

    def text(self, field: int) -> str:
        return ["", *self.texts(field)][-1]

    def numbers(self, field: int) -> list[int]:
        """Writers may pack a list of numbers into one chunk."""
        numbers, packed, at = list(self._numbers.get(field, [])), b"".join(self.chunks(field)), 0
        while at < len(packed) and len(numbers) < MAX_FIELDS:
            number, at = _varint(packed, at)
            numbers.append(number)
        return numbers

    def number(self, field: int) -> int:
        return [0, *self.numbers(field)][-1]

    def messages(self, field: int) -> list["Message"]:
        return [Message(chunk) for chunk in self.chunks(field)]

    def message(self, field: int) -> "Message":
        """The parts of one that comes twice are merged, as every reader of the format does."""
        return Message(b"".join(self.chunks(field)))


def read_metadata(model: Message) -> dict[str, str]:
    if not model.chunks(7):
        raise ValueError("it has no graph")
    return {entry.text(1): entry.text(2) for entry in model.messages(14)}


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A signed number of 64 bits, and the place after it."""
    number = 0
    for place, byte in enumerate(data[at : at + 10]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return (number + 2**63) % 2**64 - 2**63, at + place + 1
    raise ValueError("it is damaged or cut short")
