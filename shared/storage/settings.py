"""Settings come from `settings.toml` in the state directory; `SIDELIGHT_NAME` variables override them."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from shared.errors import InputError
from shared.storage.state_dir import SETTINGS
from shared.wire.address import Address

HostPort = Annotated[str, AfterValidator(lambda text: str(Address.parse(text)))]


def settings_text(state: Path) -> str:
    """The text of the settings file, or nothing if there is none."""
    path = state / SETTINGS
    try:
        return path.read_text("utf-8-sig") if path.exists() else ""
    except UnicodeDecodeError:
        raise InputError(f"{path} is not in UTF-8, which TOML requires. Save it again as UTF-8.") from None


class PartySettings(BaseSettings):
    """The base of each party's settings."""

    model_config = SettingsConfigDict(env_prefix="SIDELIGHT_", extra="forbid", frozen=True)

    @classmethod
    def load(cls, state: Path) -> Self:
        """Read the file and the environment. Raises InputError, naming the first wrong setting."""
        path = state / SETTINGS
        try:
            return cls(**tomllib.loads(settings_text(state)))
        except ValidationError as error:
            fault = error.errors()[0]
            name, cause = fault["loc"][0], fault["msg"].removeprefix("Value error, ").rstrip(".")
            raise InputError(
                f"{path} has {name}, which is no setting. There are: {', '.join(cls.model_fields)}."
                if fault["type"] == "extra_forbidden"
                else f"The setting {name}, in {path} or the environment, is wrong: {cause}."
            ) from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path} is not valid TOML: {error}.") from None
        except SettingsError as error:
            raise InputError(f"A SIDELIGHT_ variable is wrong ({error}). Write a list as JSON.") from None

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], *_: Any, **sources: PydanticBaseSettingsSource
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Let the environment override the file."""
        return sources["env_settings"], sources["init_settings"]
