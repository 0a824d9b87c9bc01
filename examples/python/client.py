"""Pushes, reviews and fetches over gRPC, with nothing but the code that protoc generates. README.md has the steps."""

import argparse
import os
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import grpc
from argot.v1 import (
    loader_pb2,
    loader_pb2_grpc,
    reviews_pb2,
    reviews_pb2_grpc,
    scripts_pb2,
    scripts_pb2_grpc,
    types_pb2,
)

# One message can hold a whole script, which gRPC's default of 4 MiB is too small for.
MAX_RESPONSE_BYTES = 512 << 20


class Refused(Exception):
    """Something that the user must mend."""


class Argot:
    """The services of one server, called with one token."""

    def __init__(self, url: str, token: str, authority: Path | None) -> None:
        parts = urlsplit(url)
        if parts.scheme == "https":
            credentials = grpc.ssl_channel_credentials(authority.read_bytes() if authority else None)
        else:
            # These connect to loopback alone, so that the token never crosses a network in the clear.
            credentials = grpc.local_channel_credentials()
        options = [("grpc.max_receive_message_length", MAX_RESPONSE_BYTES)]
        channel = grpc.secure_channel(parts.netloc, credentials, options)
        self.scripts = scripts_pb2_grpc.ScriptsStub(channel)
        self.reviews = reviews_pb2_grpc.ReviewsStub(channel)
        self.loader = loader_pb2_grpc.LoaderStub(channel)
        self.headers = (("authorization", f"Bearer {token}"),)

    def push(self, folder: Path) -> None:
        """Sends every script without a base, so each counts as an edit of today's prod."""
        files = sorted(folder.rglob("*.argot"))
        if not files:
            raise Refused(f"{folder} holds no .argot files")

        def messages() -> Iterator[scripts_pb2.PushRequest]:
            for file in files:
                path = file.relative_to(folder).with_suffix("").as_posix()
                source = types_pb2.Blob(plain=file.read_bytes())
                yield scripts_pb2.PushRequest(files=[scripts_pb2.File(path=path, source=source)])
            yield scripts_pb2.PushRequest(last=True)

        answer = self.scripts.Push(messages(), metadata=self.headers)
        if answer.HasField("rejected"):
            raise Refused("\n".join(problem.rendered for problem in answer.rejected.problems))
        show(f"{answer.stored.changed} changed in {answer.stored.database}")

    def open(self, title: str) -> None:
        review = self.reviews.OpenReview(reviews_pb2.OpenReviewRequest(title=title), metadata=self.headers)
        show(str(review.number))

    def show(self, number: int) -> None:
        for part in self.reviews.ShowReview(reviews_pb2.ShowReviewRequest(number=number), metadata=self.headers):
            if part.HasField("review"):
                show(f"{part.review.title}\ndigest {part.review.digest.hex()}")
            for diff in part.diffs:
                show(f"--- {diff.change.path}\n{diff.hunks.rstrip()}")

    def approve(self, number: int, digest: bytes) -> None:
        """The digest names what was read, so an update since then makes this fail."""
        request = reviews_pb2.ApproveReviewRequest(number=number, digest=digest)
        show(f"approved by {', '.join(self.reviews.ApproveReview(request, metadata=self.headers).approvers)}")

    def promote(self, number: int) -> None:
        review = self.reviews.PromoteReview(reviews_pb2.PromoteReviewRequest(number=number), metadata=self.headers)
        show(str(review.revision))

    def fetch(self, entry: str) -> None:
        """Prints the source of an entry script and of all that it links, from one revision of prod."""
        load = loader_pb2.LoadRequest(target="prod", entry=entry, payload=loader_pb2.PAYLOAD_NONE)
        parts = list(self.loader.Load(load, metadata=self.headers))
        for part in (part for part in parts if part.scripts):
            read = scripts_pb2.ReadRequest(
                target=f"prod@{parts[0].head.revision}",
                paths=[script.path for script in part.scripts],
                content=scripts_pb2.ReadRequest.CONTENT_PLAIN,
            )
            for page in self.scripts.Read(read, metadata=self.headers):
                for script in page.scripts:
                    show(f"--- {script.path}\n{script.source.plain.decode('utf-8-sig').rstrip()}")


def escaped(text: str) -> str:
    """Other people wrote this text, so it must not steer the terminal."""
    return "".join(
        ascii(char)[1:-1] if char not in "\n\t" and unicodedata.category(char) in ("Cc", "Cf") else char
        for char in text.replace("\r\n", "\n")
    )


def show(text: str) -> None:
    print(escaped(text))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("push").add_argument("folder", type=Path)
    commands.add_parser("open").add_argument("title")
    commands.add_parser("show").add_argument("number", type=int)
    approve = commands.add_parser("approve")
    approve.add_argument("number", type=int)
    approve.add_argument("digest", type=bytes.fromhex)
    commands.add_parser("promote").add_argument("number", type=int)
    commands.add_parser("fetch").add_argument("entry")
    arguments = vars(parser.parse_args())

    server, authority = os.environ.get("ARGOT_SERVER", "http://127.0.0.1:7420"), os.environ.get("ARGOT_CA")
    try:
        argot = Argot(server, os.environ.get("ARGOT_TOKEN", "").strip(), Path(authority) if authority else None)
        getattr(argot, arguments.pop("command"))(**arguments)
    except grpc.RpcError as error:
        sys.exit(escaped(f"error: {error.details()}"))
    except (Refused, OSError) as error:
        sys.exit(escaped(f"error: {error}"))


if __name__ == "__main__":
    main()
