"""Searching text, decoding it and reusing memory, for which the interpreter has shortcuts."""

import codecs
import random
import unittest

# Around every multiple of the 16 bytes that a shortcut takes at once.
LENGTHS = range(70)


class Text(unittest.TestCase):
    def test_a_byte_is_found_at_every_place_and_not_past_the_end(self):
        for length in LENGTHS:
            for place in range(length):
                for byte in (b"\0", b"\n", b"\xff"):
                    text = b"a" * place + byte * (length - place)
                    self.assertEqual(text.find(byte), place)
                    self.assertEqual(text.find(byte, 0, place), -1)
                    self.assertEqual(text.find(byte, place // 2), place)

    def test_ascii_is_decoded_whole(self):
        for length in LENGTHS:
            text = "".join(chr(127 - place) for place in range(length))
            decoded, consumed = codecs.utf_8_decode(bytes(map(ord, text)), "strict", False)
            self.assertEqual((decoded, hash(decoded), consumed), (text, hash(text), length))
            self.assertTrue(decoded.isascii())

    def test_one_other_letter_or_bad_byte_is_noticed_at_every_place(self):
        for length in LENGTHS:
            for place in range(length):
                before, after = "a" * place, "b" * (length - place - 1)
                self.assertEqual(f"{before}é{after}".encode().decode(), f"{before}é{after}")
                with self.assertRaises(UnicodeDecodeError) as raised:
                    (before.encode() + b"\x80" + after.encode()).decode()
                self.assertEqual(raised.exception.start, place)


class Memory(unittest.TestCase):
    def test_blocks_of_every_small_size_keep_their_bytes_while_others_come_and_go(self):
        dice, held = random.Random(3), {}
        for _ in range(40_000):
            slot, size, value = dice.randrange(2000), dice.randrange(600), dice.randrange(256)
            if slot in held:
                block, old_size, old_value = held.pop(slot)
                self.assertEqual(block, bytes([old_value]) * old_size)
                self.assertEqual(bytes(size).count(0), size)
            else:
                block = bytearray([value]) * (size // 2)
                block += bytes([value]) * (size - size // 2)
                held[slot] = block, size, value


if __name__ == "__main__":
    unittest.main()
