"""Trains with objects that Hydra builds, as the usual project templates do."""

import hydra
from hydra.utils import instantiate


@hydra.main(version_base="1.3", config_path="configs", config_name="train.yaml")
def main(config):
    callbacks = list(map(instantiate, config.callbacks.values()))
    trainer = instantiate(config.trainer, callbacks=callbacks, logger=instantiate(config.logger))
    trainer.fit(instantiate(config.model), instantiate(config.data), ckpt_path=config.ckpt_path)


main()
